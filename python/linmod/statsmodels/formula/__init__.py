"""patsy's formulas, read by linmod's parser and never run as code."""
