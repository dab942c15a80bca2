"""Each example runs, prints its main result and saves its plots."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"

# The numbers are R's, from coef(lm(...)) and car::vif(lm(...)) on iris.
EXPECTED = {
    "assumptions": "breusch_pagan",
    "collinearity": "15.09",
    "discontinuity": "I(score >= 60)TRUE",
    "dummies_and_interactions": "-1.60",
    "simple_regression": "0.4157",
}


def test_every_example_is_run():
    assert {path.stem for path in EXAMPLES.glob("*.py")} == set(EXPECTED)


@pytest.mark.parametrize("name", EXPECTED)
def test_example(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    plt.close("all")
    assert EXPECTED[name] in capsys.readouterr().out
    assert list(tmp_path.glob("*.png"))
