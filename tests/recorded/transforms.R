# Records R's answers for test_transforms.py:  Rscript transforms.R > transforms.json
library(splines)
i <- 1:36
d <- data.frame(
  x = (i * 17) %% 37 / 4, z = (i * i) %% 23 / 2 - 3, w = 1 + i %% 5, m = i %% 4 * 5,
  g = c("b", "a", "c")[1 + (i %/% 2) %% 3], h = c("u", "v")[1 + i %% 2], b = i %% 7 < 3
)
d$y <- 5 + d$x + (d$g == "a") * d$x / 2 + (i * i * i) %% 11 / 4
d$v <- replace(d$z, c(3, 20), NA)
new <- data.frame(
  x = c(0.75, 5, 8.6), z = c(-2, 0.25, 6), w = c(1, 2, 4), m = c(15, 0, 10), v = c(1, -1, 3),
  g = c("c", "a", "c"), h = c("v", "v", "u"), b = c(TRUE, FALSE, TRUE)
)
far <- transform(new, x = c(-2, 5, 12))

numbers <- function(x) paste0("[", paste(ifelse(is.na(x), "null", sprintf("%.13g", x)), collapse = ", "), "]")
texts <- function(x) paste0("[", paste(encodeString(x, quote = '"'), collapse = ", "), "]")
vector <- function(x) if (is.character(x)) texts(x) else if (is.logical(x)) tolower(gsub('"', "", texts(paste(x)))) else numbers(x)
frame <- function(d) paste0("{", paste0('"', names(d), '": ', sapply(d, vector), collapse = ",\n  "), "}")
# `frozen` is a formula in which R, too, keeps what a transform learnt. `data` are the rows it learns from.
record <- function(text, frozen = text, rows = "new", options = "", data = d, ...) {
  fit <- function(text) suppressWarnings(do.call(lm, list(as.formula(text), data, ...)))
  model <- fit(frozen)
  # R finds the levels of factor(g) afresh, so the new rows come with rows that have them all.
  predicted <- suppressWarnings(predict(model, rbind(get(rows), data[names(new)]), se.fit = TRUE))
  sprintf(
    '{"formula": %s, "options": {%s}, "rows": "%s", "names": %s,\n  "coef": %s,\n  "se": %s,\n  "fit": %s, "se_fit": %s}',
    encodeString(text, quote = '"'), options, rows, texts(names(coef(fit(text)))), numbers(coef(model)),
    numbers(sqrt(diag(vcov(model)))), numbers(predicted$fit[1:3]), numbers(predicted$se.fit[1:3])
  )
}
plain <- c(
  "y ~ (x + z + h)^2", "y ~ g/x", "y ~ g + x %in% g", "y ~ g:h - 1", "y ~ x:g:h", "y ~ b * x", "y ~ 0 + b",
  "y ~ x + offset(z) + offset(log(w))", "log(y) ~ x", "I(y/w) ~ sqrt(x)", "1/y ~ x", "y^2 ~ x", "scale(y) ~ x",
  "y ~ I(x >= 5) * I(x - 5)", "y ~ I(x > 2 & z <= 1) + I(x < 1 | !b) + I(m == 5) + I(w != 2)",
  "y ~ I(x^2) + I(x^-1) + I(x^0.5) + I(2^z) + I(-z^2)", "y ~ I(x * z/w - 1) + I(z%%2) + I(z%/%2)",
  'y ~ I(g == "a") + I(h != "u"):x', 'y ~ I(g %in% c("a", "c")) + I(m %in% c(0, 15))', "y ~ I(b * x) + I(b + 0)",
  "y ~ log(x) + log2(w) + log10(z + 4) + log1p(m)", "y ~ log(x, 3) + log(w, base = 2)",
  "y ~ exp(z/4) + sqrt(w) + abs(z) + sin(x) + cos(2 * pi * x/12)", "y ~ expm1(z/9) + tan(x/9) + tanh(z) + sign(z)",
  "y ~ floor(z) + ceiling(x) + round(z/3) + round(x/7, 1) + as.integer(z/2)", "y ~ pmin(x, 4) + pmax(x - 6, z, 0)",
  "y ~ ifelse(x > 4, z, -1)", 'y ~ ifelse(x > 6, "high", ifelse(x > 3, "mid", "low"))',
  "y ~ ifelse(is.na(v), 0, v) + is.na(v)", "y ~ as.numeric(b) + x", "y ~ as.numeric(x > 3)",
  "y ~ scale(x) + scale(z, center = FALSE) + scale(w, scale = FALSE) + scale(m, center = 2, scale = 4)", "y ~ scale(v) + x",
  "y ~ poly(x)", "y ~ poly(x, 3)", "y ~ poly(x, degree = 6)", "y ~ poly(log(x), 2) * h", "y ~ poly(x, 2) + v",
  "y ~ poly(x, 3, raw = TRUE)", "y ~ poly(x, 1, raw = T)", "y ~ poly(x, 2):poly(z, 2)",
  "y ~ poly(x, z, degree = 2)", "y ~ poly(x, z, w, degree = 2, raw = TRUE)",
  "y ~ cut(x, c(0, 2.5, 5, 10))", "y ~ cut(x, c(0.25, 5, 9), include.lowest = TRUE)",
  "y ~ cut(x, c(0.25, 5, 9), right = FALSE, include.lowest = TRUE)", "y ~ cut(x, breaks = c(-Inf, 3.14159, Inf))",
  'y ~ cut(x, c(0, 3, 6, 9), labels = c("low", "mid", "high"))', "y ~ cut(x, c(0, 3.14159, 1000, 2000), dig.lab = 5)",
  "y ~ cut(x, seq(0, 9, by = 3))", "y ~ cut(x, seq(0, 10, length.out = 3)) + cut(z, c(-5, 0, 2, 9), ordered_result = TRUE)",
  "y ~ cut(x, c(0, 3, 6, 9), labels = FALSE)",
  "y ~ factor(m)", "y ~ as.factor(w) + x", "y ~ factor(b)", "y ~ factor(x > 4)", "y ~ factor(m/2)",
  'y ~ factor(g, levels = c("c", "a", "b"))', 'y ~ factor(m, labels = c("none", "few", "some", "many"))',
  'y ~ factor(g, levels = c("c", "a", "b"), labels = c("C", "A", "B"))',
  'y ~ relevel(factor(g), ref = "b")', 'y ~ relevel(factor(m), "10")', "y ~ relevel(factor(g), 3)", "y ~ relevel(factor(w), ref = 2)",
  "y ~ ordered(w)", "y ~ ordered(g) * x", 'y ~ ordered(g, levels = c("c", "a", "b"))', "y ~ factor(m, ordered = TRUE)",
  "y ~ C(factor(g), sum)", "y ~ C(factor(g), contr.sum) * h", "y ~ C(factor(m), helmert) + x", "y ~ C(factor(g), treatment)",
  "y ~ C(factor(g), contr.treatment, base = 2)", "y ~ C(factor(m), poly)", "y ~ 0 + C(factor(g), sum) + h"
)
splines <- c(
  "y ~ bs(x)", "y ~ bs(x, df = 6)", "y ~ bs(x, knots = c(3, 6))", "y ~ bs(x, df = 4, degree = 2)", "y ~ bs(x, knots = 4, degree = 1)",
  "y ~ 0 + bs(x, df = 5, intercept = TRUE)", "y ~ bs(x, df = 5, Boundary.knots = c(-1, 11))", "y ~ bs(v, 5) + x",
  "y ~ bs(x, knots = c(4, 4))", "y ~ ns(x)", "y ~ ns(x, 4)", "y ~ ns(x, knots = c(2, 4, 7))", "y ~ ns(x, df = 2) * h",
  "y ~ 0 + ns(x, df = 4, intercept = TRUE)", "y ~ ns(x, df = 3, Boundary.knots = c(2, 8))", "y ~ splines::ns(x, df = 3)",
  "y ~ ns(x, knots = quantile(x, c(0.3, 0.6)))"
)
kept <- d[d$b | d$x > 4, ]
cases <- c(
  sapply(plain, record), sapply(splines, record, rows = "far"),
  record("y ~ I(x - mean(x)) + I(z/sd(z))", "y ~ I(x - mean(d$x)) + I(z/sd(d$z))"),
  record("y ~ I(x > median(x)) + I((z - min(z))/max(z))", "y ~ I(x > median(d$x)) + I((z - min(d$z))/max(d$z))"),
  record("y ~ I(v - mean(v, na.rm = TRUE))", "y ~ I(v - mean(d$v, na.rm = TRUE))"),
  record("y ~ cut(x, 3)", "y ~ cut(x, c(0, 0.25 + 8.75 * 1:2 / 3, 10))"),
  record("y ~ cut(x, quantile(x), include.lowest = TRUE)", "y ~ cut(x, quantile(d$x), include.lowest = TRUE)"),
  record("y ~ poly(x, 2) + ns(z, 3) + g", options = '"weights": "w"', weights = d$w),
  record("y ~ poly(x, 2) + bs(z, 4) + scale(w)", options = '"subset": "kept"', data = kept),
  record("y ~ g * x", options = '"baseline": {"g": "c"}', data = transform(d, g = relevel(factor(g), "c")))
)
d$kept <- d$b | d$x > 4
cat(sprintf('{"data": %s,\n"new": %s,\n"far": %s,\n"cases": [\n%s\n]}\n', frame(d), frame(new), frame(far), paste(cases, collapse = ",\n")))
