"""Iris, from the summary through the variance inflation factors to a refit."""

import linmod

iris = linmod.datasets.iris()
print(linmod.cor(iris))
linmod.pairs(iris, by="Species").savefig("pairs.png", dpi=150)

full = linmod.lm("Sepal.Length ~ . - Species", iris)
print(full.summary())

# A petal's length and width say nearly the same thing, so both have a VIF over 10.
print(full.vif())
full.plot_partial("Petal.Width").savefig("partial.png", dpi=150)

# Without the length, the width's coefficient changes sign: it now speaks for the whole petal.
smaller = full.update(". ~ . - Petal.Length")
print(smaller.vif())
print(linmod.compare(full, smaller, coefficients=True))

# The smaller model is easier to read, but it predicts worse.
print(linmod.compare(full, smaller))
