# Records what R says, each command beside its value: Rscript inference.R > inference.json
# The data are plain arithmetic, which tests/r_cases.py repeats.
suppressMessages({library(car); library(sandwich); library(lmtest); library(emmeans)})

make_data <- function(n) {
  i <- as.numeric(seq_len(n))
  u <- function(k) ((i * i) %% 1000003 * (7919 * k * k + 104729) + i * 15485 * k) %% 1000003 / 1000003
  d <- data.frame(x = 10 * u(1), v = u(3), s = u(4), w = 0.5 + 2 * u(5), t = i)
  d$z <- 0.4 * d$x + 4 * u(2)
  d$g <- c("a", "b", "c")[1 + floor(3 * u(6))]
  d$h <- c("p", "q")[1 + floor(2 * u(7))]
  d$id <- floor(9 * u(8))
  d$y <- 2 + 0.5 * d$x - 0.4 * d$z + (d$g == "b") * (1 + 0.3 * d$x) + 0.8 * (d$h == "q") +
    (u(9) + u(10) + u(11) - 1.5) * (1 + 0.3 * d$x)
  d$w0 <- ifelse(i %% 7 == 0, 0, d$w)
  d$gappy <- ifelse(i %% 11 == 3, NA, d$s)
  d$keep <- i %% 5 != 0
  d$twice <- 2 * d$x
  d$k <- ifelse(d$g == "c", "p", d$h)
  d
}

# Each case is a formula, the other arguments of lm(), and the number of rows.
cases <- list(
  plain = list("y ~ x + z + v + g + h"),
  interactions = list("y ~ z + x * g + g * h"),
  weights = list("y ~ x + z + v + g * h", "weights = w"),
  zero_weights = list("y ~ x + z + v + g * h", "weights = w0"),
  dropped = list("y ~ x + z + gappy + g + h"),
  subset = list("y ~ x + z + v + g * h", "subset = keep"),
  offset = list("y ~ x + z + v + g + h + offset(3 * s)"),
  aliased = list("y ~ x + twice + z + v + g + h"),
  empty_cell = list("y ~ x + z + g * k"),
  no_intercept = list("y ~ 0 + g + x + z + v"),
  origin = list("y ~ 0 + x + z + v"),
  mean_only = list("y ~ 1"),
  contrasts = list("y ~ x + z + C(g, sum) * C(h, helmert)"),
  bases = list("y ~ x + z + poly(v, 2) + log(s) + g"),
  large = list("y ~ x + z + v + gappy + g * h", "weights = w", 60000)
)

first <- function(x) head(x, 14)
chosen <- function(m) list(terms = as.list(labels(terms(m))), aic = m$anova$AIC, rss = m$anova$"Resid. Dev")
lower <- ~ z
wider <- ~ . + s + t + x:z + I(x^2)
# Sum-to-zero coding, which car needs for type III.
summed <- function(m) {
  old <- options(contrasts = c("contr.sum", "contr.poly")); on.exit(options(old)); update(m)
}
scaled <- function(m) {
  w <- if (is.null(weights(m))) rep(1, nobs(m)) else weights(m)
  spread <- function(x) sqrt(sum(w * (x - weighted.mean(x, w))^2))
  y <- model.response(model.frame(m)) - if (is.null(m$offset)) 0 else m$offset
  (coef(m) * apply(model.matrix(m), 2, spread) / spread(y))[names(coef(m)) != "(Intercept)"]
}
root_w <- function(m) if (is.null(weights(m))) 1 else sqrt(weights(m))
reset <- function(m) {
  X <- model.matrix(m); r <- resid(m); f <- fitted(m); w <- weights(m)
  anova(lm(r ~ 0 + X, weights = w), lm(r ~ 0 + X + I(f^2) + I(f^3), weights = w))[2, 5:6]
}
whitened <- function(m) lm(I(root_w(m) * resid(m)) ~ 0 + I(root_w(m) * model.matrix(m)[, !is.na(coef(m))]))
koenker <- function(m) {
  X <- model.matrix(m); r <- root_w(m) * resid(m)
  if (is.null(c(weights(m), m$offset)) && attr(terms(m), "intercept") && !anyNA(coef(m))) return(test_of(bptest(m)))
  squares <- lm(r^2 ~ X); statistic <- length(r) * summary(squares)$r.squared
  c(statistic, pchisq(statistic, squares$rank - 1, lower.tail = FALSE))
}
test_of <- function(test) c(test$statistic, test$p.value)

# `fit` is the case. `m` is the same without rows of zero weight, which step() and sandwich count.
commands <- c(
  type2 = "Anova(m)",
  type3 = "Anova(summed(m), type = 3)[-1, ]",
  type2_hc3 = "Anova(m, vcov. = vcovHC(m, 'HC3'))",
  type3_hc3 = "Anova(summed(m), type = 3, vcov. = vcovHC(summed(m), 'HC3'))[-1, ]",
  drop1 = "drop1(m, test = 'F')",
  nested = "anova(update(m, . ~ . - x - z - twice - x:g), update(m, . ~ . - z), m)",
  nested_hc3 = "waldtest(update(m, . ~ . - z), m, vcov = vcovHC(m, 'HC3'))[2, 3:4]",
  one = "linearHypothesis(m, '2 * z = -1', singular.ok = TRUE)[2, 5:6]",
  joint = "linearHypothesis(m, c('x = z', 'x + 3 * z = -0.5'))[2, 5:6]",
  joint_hc3 = "linearHypothesis(m, c('x = z', 'x + 3 * z = -0.5'), vcov. = vcovHC(m, 'HC3'))[2, 3:4]",
  HC0 = "sqrt(diag(vcovHC(m, 'HC0')))", HC1 = "sqrt(diag(vcovHC(m, 'HC1')))",
  HC2 = "sqrt(diag(vcovHC(m, 'HC2')))", HC3 = "sqrt(diag(vcovHC(m, 'HC3')))",
  HAC = "sqrt(diag(NeweyWest(m, lag = 3, prewhite = FALSE)))",
  cluster = "sqrt(diag(vcovCL(m, cluster = d[names(resid(m)), 'id'], type = 'HC1')))",
  influence = "first(data.frame(hatvalues(m), rstandard(m), rstudent(m), cooks.distance(m), dffits(m)))",
  dfbetas = "first(as.data.frame(dfbetas(m)))",
  loo = "sqrt(sum((root_w(m) * resid(m) / (1 - hatvalues(m)))^2) / sum(root_w(m)^2 + 0 * resid(m)))",
  means = "summary(emmeans(fit, 'g', data = used, nesting = NULL))[c('emmean', 'SE', 'lower.CL', 'upper.CL')]",
  pairs = "summary(pairs(emmeans(fit, 'g', data = used, nesting = NULL)), infer = TRUE)[-c(1, 4)]",
  cells = "summary(emmeans(fit, c('g', 'h'), data = used))[c('emmean', 'SE')]",
  pairs_hc3 = "summary(pairs(emmeans(fit, 'g', data = used, nesting = NULL, vcov. = vcovHC(m, 'HC3'))))[c(2, 3, 6)]",
  dummy_coef = "unlist(dummy.coef(m))",
  standardized = "scaled(m)",
  reset = "reset(m)",
  breusch_pagan = "koenker(m)",
  shapiro_wilk = "test_of(shapiro.test(root_w(m) * resid(m)))",
  durbin_watson = "test_of(dwtest(whitened(m), alternative = 'two.sided', iterations = 2000))",
  backward = "chosen(step(m, direction = 'backward', trace = 0))",
  bic = "chosen(step(m, direction = 'both', k = log(nobs(m)), trace = 0))",
  both = "chosen(step(m, list(lower = lower, upper = wider), direction = 'both', trace = 0))",
  forward = "chosen(step(update(m, if (attr(terms(m), 'intercept')) . ~ z else . ~ 0 + z), ~ v + z + s + h * g * x, direction = 'forward', trace = 0))"
)

json <- function(x) {
  if (is.data.frame(x)) x <- list(rows = as.list(rownames(x)), columns = unname(lapply(x, as.numeric)))
  if (is.character(x)) return(paste0('"', x, '"'))
  items <- if (is.list(x)) vapply(x, json, "") else ifelse(is.finite(x), sprintf("%.12g", x), "null")
  if (!is.list(x) || is.null(names(x))) return(paste0("[", paste(items, collapse = ","), "]"))
  paste0("{", paste0('"', names(x), '":', items, collapse = ","), "}")
}

lines <- character()
for (case in names(cases)) {
  spec <- cases[[case]]
  n <- if (length(spec) > 2) spec[[3]] else 80
  d <- make_data(n)
  d[c("g", "h", "k")] <- lapply(d[c("g", "h", "k")], factor)
  call <- paste0("lm(", paste(c(spec[[1]], "d", unlist(spec[2])), collapse = ", "), ")")
  fit <- eval(str2lang(call))
  used <- d[names(resid(fit)), ]
  # step() refits, so the incomplete rows must be gone.
  d <- if (case == "zero_weights") d[d$w0 > 0, ] else if (is.null(fit$na.action)) d else used
  m <- eval(str2lang(call))
  for (name in names(commands)) {
    value <- try(suppressWarnings(suppressMessages(eval(str2lang(commands[[name]])))), silent = TRUE)
    if (inherits(value, "try-error")) { message(case, " ", name, ": ", substr(attr(value, "condition")$message, 1, 40)); next }
    lines <- c(lines, json(list(case = case, name = name, fit = call, n = n, command = commands[[name]], value = value)))
  }
}
cat("[\n", paste(lines, collapse = ",\n"), "\n]\n", sep = "")
