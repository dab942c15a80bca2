"""The fit, and one module for each analysis of it."""
