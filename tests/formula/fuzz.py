"""Coverage-guided fuzzing of the formula parser. Not part of the test run.

pip install atheris
python -m tests.formula.fuzz -max_total_time=60 -max_len=200 -timeout=2
"""

import sys

import atheris

with atheris.instrument_imports(include=["linmod.formula"]):
    import linmod.formula  # noqa: F401

from tests.formula.test_properties import SCRAPS, check


def one_input(data):
    # Random bytes are seldom a formula, so they are also read as a choice among its pieces.
    for text in (data.decode(errors="replace"), "".join(SCRAPS[b % len(SCRAPS)] for b in data)):
        check(text)
        check(f"y ~ {text}")


if __name__ == "__main__":
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()
