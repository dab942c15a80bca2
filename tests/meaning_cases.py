"""One data set, and what R said of it. recorded/meaning.R wrote that down."""

import json
from pathlib import Path

import pandas as pd

R = json.loads((Path(__file__).parent / "recorded" / "meaning.json").read_text())
D = pd.DataFrame(R["data"])
