import os
from pathlib import Path

import pytest
from hypothesis import settings

# The tests see none of this machine's own settings for plots, progress bars, Dask or Python.
for name in list(os.environ):
    if name.startswith(("TQDM_", "DASK_", "PYTHONWARNINGS")):
        del os.environ[name]
os.environ["MATPLOTLIBRC"] = os.devnull
os.environ["MPLBACKEND"] = "agg"  # no test opens a window

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """An unexpected warning fails a test in this folder. Other suites keep their own rules."""
    strict = pytest.mark.filterwarnings("error::linmod.LinmodWarning", "error::RuntimeWarning")
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(strict, append=False)  # first, so that a test's own filter wins
