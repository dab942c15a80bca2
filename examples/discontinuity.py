"""A regression discontinuity: pupils who score 60 or more win a grant, worth 8 marks later."""

import numpy as np

import linmod

random = np.random.default_rng(1)
score = random.uniform(30, 90, 400)
mark = 25 + 0.5 * score + 8 * (score >= 60) + random.normal(0, 4, 400)
pupils = {"score": score, "mark": mark}

# With the score centred on the cut-off, the coefficient of the comparison is the jump there.
formula = "mark ~ I(score - 60) * I(score >= 60)"
fit = linmod.lm(formula, pupils).with_vcov("HC3")
print(fit.summary())

# The jump should survive a narrower window, which leans less on the lines being straight.
near = linmod.lm(formula, pupils, subset=abs(score - 60) < 10).with_vcov("HC3")
print(linmod.compare(fit, near, names=["All", "Within 10"], coefficients=True))

fit.plot_fit("score").savefig("discontinuity.png", dpi=120)
