import os

from hypothesis import settings

os.environ["MPLBACKEND"] = "agg"  # no test opens a window

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
