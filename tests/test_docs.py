"""The Python blocks of the README and the manual run, and print what the pages say they do."""

import re
import sys
import textwrap
from pathlib import Path
from types import ModuleType

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# A block of Python, and the `text` block that shows its output if one comes straight after.
BLOCK = re.compile(
    r"^ *```python\n(?P<code>.*?)^ *```\n(?:\s*```text\n(?P<output>.*?)^ *```$)?",
    re.MULTILINE | re.DOTALL,
)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    module = ModuleType("page")  # a real module, so that what a page defines can be pickled
    monkeypatch.setitem(sys.modules, module.__name__, module)
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        lines_above = "\n" * text.count("\n", 0, block.start("code"))  # for true tracebacks
        exec(compile(lines_above + textwrap.dedent(block["code"]), page, "exec"), vars(module))
        printed = capsys.readouterr().out
        if block["output"]:
            assert " ".join(block["output"].split()) in " ".join(printed.split()), printed
