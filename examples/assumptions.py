"""Checking assumptions: a straight line through growth fails, and a logarithm mends it."""

import numpy as np

import linmod

random = np.random.default_rng(2)
years = random.uniform(0, 20, 200)
salary = 30 * np.exp(0.08 * years + random.normal(0, 0.2, 200))
staff = {"years": years, "salary": salary}

# The residuals bend and fan out.
straight = linmod.lm("salary ~ years", staff)
print(straight.check())
straight.plot().savefig("diagnostics.png", dpi=90)

logged = straight.update("log(salary) ~ .")
print(logged.check())
logged.plot().savefig("diagnostics_logged.png", dpi=90)
print(logged.confint())
