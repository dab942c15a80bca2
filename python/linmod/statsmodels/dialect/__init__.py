"""patsy's dialect of formulas, read by linmod's parser and never run as code."""
