"""A factor gives each level its own intercept, and an interaction its own slope."""

import linmod

iris = linmod.datasets.iris()
one_line = linmod.lm("Sepal.Length ~ Petal.Length", iris)
parallel = linmod.lm("Sepal.Length ~ Petal.Length + Species", iris)
separate = linmod.lm("Sepal.Length ~ Petal.Length * Species", iris)

# Each dummy is a species' difference from the baseline, setosa.
print(parallel.summary())

# The species need their own intercepts, but there is little sign that their slopes differ.
print(linmod.anova(one_line, parallel, separate))
print(parallel.means("Species").pairs())

separate.plot_fit("Petal.Length").savefig("fit.png", dpi=120)
