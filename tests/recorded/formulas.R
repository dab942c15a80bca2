# Records R's answers for test_labels.py:  Rscript formulas.R > formulas.json
i <- 1:48
d <- data.frame(
  x = (i * 17) %% 37 / 40, z = (i * i) %% 23 / 2 - 3, m = c(2, 10, 1, 30)[1 + (i %/% 3) %% 4],
  g = c("b", "a", "c")[1 + (i %/% 2) %% 3], h = c("u", "v")[1 + i %% 2],
  k = letters[c(1, 2, 3, 1, 2, 4, 1)[1 + (i * i + i %/% 5) %% 7]], stringsAsFactors = TRUE
)
d$y <- 5 + d$x + (d$g == "a") * d$x / 2 + (i * i * i) %% 11 / 4
d$v <- replace(d$z, c(3, 20, 31), NA)
d$q <- replace(d$g, c(4, 9, 17, 40), NA)
contr.sdif <- MASS::contr.sdif

numbers <- function(x) paste0("[", paste(ifelse(is.na(x), "null", sprintf("%.15g", x)), collapse = ", "), "]")
texts <- function(x) paste0("[", paste(ifelse(is.na(x), "null", encodeString(x, quote = '"')), collapse = ", "), "]")
vector <- function(x) if (is.factor(x)) texts(as.character(x)) else numbers(x)
record <- function(terms) {
  model <- lm(as.formula(paste("y ~", terms)), d)
  sprintf('{"terms": %s, "names": %s,\n  "coef": %s}', encodeString(terms, quote = '"'), texts(names(coef(model))), numbers(coef(model)))
}
cases <- sapply(c(
  "addNA(q)", "addNA(g)", "x * addNA(q)", "factor(q, exclude = NULL)", "factor(q, exclude = c('a', NA))",
  "addNA(cut(v, c(-5, 0, 4)))", "addNA(relevel(q, 'c'))", "relevel(addNA(q), 'b')",
  "interaction(g, h)", "interaction(g, h, sep = '_', lex.order = TRUE)", "interaction(m, z > 0)",
  "interaction(q, cut(z, c(-9, 1, 11)))", "as.character(m)", "as.logical(m - 2)", "trunc(z)",
  "asin(x) + atan(z) + sinh(x)", "acos(x) + cosh(x) + asinh(z)", "acosh(m) + atanh(x) + logb(m, 3)",
  "polym(x, z, degree = 2)", "polym(x, z, degree = 2, raw = TRUE)", "poly(cbind(x, z), degree = 2)",
  "poly(x, 3, simple = TRUE)", "cbind(x, z)", "cbind(a = x, log(m))",
  "C(g, contr.SAS)", "C(g, SAS) * h", "C(k, contr.sdif)", "C(k, poly, 1) + x", "C(k, contr.sum, 2) * x",
  "C(g, cbind(c(1, -1, 0), c(1, 1, -2))) * h", "C(g, cbind(one = c(1, -1, 0), two = c(1, 1, -2)))",
  "C(k, c(1, -1, 0, 0))", "C(k, cbind(c(1, -1, 0, 0), c(0, 0, 1, -1)))", "C(k, c(1, -1, 0, 0), 1)",
  "C(g, matrix(c(1, 0, -1, 0, 1, -1), ncol = 2))", "0 + C(g, c(1, -1, 0))",
  "C(k, contr.poly(4, scores = c(0, 1, 5, 20)))"
), record)
cat('{"data": {', paste0('"', names(d), '": ', sapply(d, vector), collapse = ",\n  "), '},\n"cases": [\n', paste(cases, collapse = ",\n"), "\n]}\n", sep = "")
