"""A simple regression: fit a line, read it, predict from it and draw it."""

import linmod

iris = linmod.datasets.iris()
fit = linmod.lm("Petal.Width ~ Petal.Length", iris)
print(fit.summary())
print(fit.equation())

# Where the width of one new flower's petal should fall. No fitted petal was 8 cm long.
print(fit.predict({"Petal.Length": [2.0, 5.0, 8.0]}, interval="prediction"))

fit.plot_fit().savefig("line.png", dpi=150)
