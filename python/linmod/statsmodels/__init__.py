"""A drop-in for statsmodels' OLS and WLS: import `.api` or `.formula.api` from here instead."""
