"""Fit Fisher's iris data, and print the summary, the analysis of variance and the VIFs."""

import linmod

fit = linmod.lm("Sepal.Length ~ . - Species", linmod.datasets.iris())
print(fit.summary(), fit.anova(), fit.vif(), sep="\n\n")
