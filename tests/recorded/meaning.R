# Records R's answers for the tests of what a model means:  Rscript meaning.R > meaning.json
suppressMessages({library(emmeans); library(car)})
i <- 1:72
d <- data.frame(
  x = (i * 17) %% 37 / 4, z = (i * i) %% 23 / 2 - 3, m = c(2, 4, 8)[1 + (i %/% 5) %% 3], w = 1 + i %% 4,
  g = c("b", "a", "c")[1 + (i %/% 2) %% 3], h = c("u", "v")[1 + (i %% 7 < 3)]
)
d$y <- 5 + d$x + (d$g == "a") * d$x / 2 + (d$h == "v") * (d$g == "c") + (i * i * i) %% 11 / 2
d$class <- paste0(d$g, ifelse(d$g == "a", i %% 5 %% 3, i %% 5 %% 2))
d$room <- substring(d$class, 2)

numbers <- function(x) paste0("[", paste(ifelse(is.na(x), "null", sprintf("%.15g", x)), collapse = ", "), "]")
texts <- function(x) paste0("[", paste(encodeString(x, quote = '"'), collapse = ", "), "]")
vector <- function(x) if (is.character(x)) texts(x) else numbers(x)
# `python` is the call on `fit`, and `r` a function of the same model.
record <- function(formula, python, r) {
  table <- suppressMessages(as.data.frame(summary(r(lm(as.formula(formula), d)), infer = TRUE)))
  columns <- table[intersect(c("emmean", "estimate", "SE", "lower.CL", "p.value"), names(table))]
  sprintf('{"formula": %s, "call": %s,\n  "columns": [%s]}', encodeString(formula, quote = '"'),
    encodeString(python, quote = '"'), paste(sapply(columns, numbers), collapse = ",\n  "))
}
cases <- c(
  record("y ~ g * h + x", "means('g', by='h')", \(m) emmeans(m, ~ g | h)),
  record("y ~ g * h + x", "means('g', by='h').pairs(adjust='holm')", \(m) pairs(emmeans(m, ~ g | h), adjust = "holm")),
  record("y ~ g * h + x", "means('h:g').pairs(adjust='bonferroni')", \(m) pairs(emmeans(m, ~ h * g), adjust = "bonferroni")),
  record("y ~ g * h + x", "means('g', by='h').contrast([[-1, 2, -1], {'a': 1, 'c': -1}], adjust='holm')",
    \(m) contrast(emmeans(m, ~ g | h), list(p = c(-1, 2, -1), q = c(1, 0, -1)), adjust = "holm")),
  record("y ~ g * h + x", "means('g', by='h').contrast([1, -1, 0, -1, 1, 0])",
    \(m) contrast(emmeans(m, ~ g * h), list(p = c(1, -1, 0, -1, 1, 0)))),
  record("y ~ g * poly(x, 2) + log(m)", "means('g', at={'x': [1, 6], 'm': 3})", \(m) emmeans(m, ~ g, at = list(x = c(1, 6), m = 3))),
  record("y ~ g * x + z", "means('g', by='x', at={'x': [1, 6]}).pairs(adjust='none')",
    \(m) pairs(emmeans(m, ~ g | x, at = list(x = c(1, 6))), adjust = "none")),
  record("y ~ g * h + I(x^2)", "means('x', at={'x': [1, 2, 3], 'g': ['c', 'a']})", \(m) emmeans(m, ~ x, at = list(x = 1:3, g = c("a", "c")))),
  record("y ~ factor(m) + m:x + h", "means('h')", \(m) emmeans(m, ~ h, nesting = NULL)),
  record("y ~ factor(m) + I(x * (m == 2))", "means('m')", \(m) emmeans(m, ~ m)),
  record("y ~ h + cut(x, c(-1, 3, 10))", "means('h', at={'x': 4})", \(m) emmeans(m, ~ h, at = list(x = 4))),
  record("y ~ g + offset(2 * x)", "means('g', at={'x': 4})", \(m) emmeans(m, ~ g, offset = 8)),
  record("y ~ g / class + x", "means('g')", \(m) emmeans(m, ~ g)),
  record("y ~ g + class + h", "means('h')", \(m) emmeans(m, ~ h)),
  record("y ~ g + class + h", "means('class')", \(m) emmeans(m, ~ class)),
  record("y ~ g / room", "means('g').pairs(adjust='none')", \(m) pairs(emmeans(m, ~ g), adjust = "none")),
  record("y ~ g / room", "means('room')", \(m) emmeans(m, ~ room))
)
m <- lm(y ~ g * h + x, d)
delta <- deltaMethod(m, "exp(b1 / b4) + sqrt(b0) * b6", parameterNames = paste0("b", 0:6))
scaled <- transform(d, y = c(scale(y)), x = c(scale(x)), z = c(scale(z)), m = c(scale(log(m))))
profile <- MASS::boxcox(m, lambda = seq(-1, 2, 1e-4), plotit = FALSE)
others <- list(
  sum_sq = Anova(m)[["Sum Sq"]], delta = unlist(delta[1:2]),
  refit = coef(summary(lm(y ~ x * z + I(x^2) + m + h + z:h, scaled)))[-1, 1:2],
  boxcox = c(profile$x[which.max(profile$y)], range(profile$x[profile$y > max(profile$y) - qchisq(0.95, 1) / 2])),
  matrix = model.matrix(~ ordered(g) * poly(x, 2) + h:z, d)[1:4, ]
)
cat('{"data": {', paste0('"', names(d), '": ', sapply(d, vector), collapse = ",\n  "), '},\n',
  paste0('"', names(others), '": ', sapply(others, numbers), ",\n", collapse = ""),
  '"means": [\n', paste(cases, collapse = ",\n"), "\n]}\n", sep = "")
