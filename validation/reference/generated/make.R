# Generates rows.csv and R's results on it. Run `Rscript make.R` in this folder.
source("../common.R")

set.seed(1)
n <- 120
site <- sample(c("east", "north", "south", "west"), n, TRUE)
sex <- sample(c("f", "m"), n, TRUE)
age <- runif(n, 20, 70)
latent <- matrix(rnorm(3 * n), n) + cbind(age / 30, site == "north", sex == "m")
observe <- function(prefix, k) {
  # Skewed noise gives Mardia's tests something to find.
  m <- latent %*% matrix(rnorm(3 * k), 3) + matrix(rgamma(k * n, 6, 2), n)
  colnames(m) <- paste0(prefix, 1:k)
  m
}
grade <- as.character(cut(latent[, 1] + rnorm(n), c(-Inf, 1, 2, Inf), c("a", "b", "c")))
rows <- store_rows(data.frame(observe("x", 4), observe("y", 6), age, sex, site, grade))

plain <- rows[vapply(rows, is.numeric, TRUE)]
moments <- list(nobs = n, variables = names(plain), means = unname(colMeans(plain)), cov = cov(plain))
writeLines(jsonlite::toJSON(moments, auto_unbox = TRUE, digits = NA, pretty = TRUE), "moments.json")

# R's treatment coding, under patsy's labels.
columns <- function(terms) {
  m <- model.matrix(reformulate(terms), rows)[, -1, drop = FALSE]
  colnames(m) <- gsub("(site|sex|grade)([a-z]+)", "\\1[T.\\2]", colnames(m))
  m
}

pair_tables <- function(fit, a = fit$a, b = fit$b) {
  u <- fit$x %*% a
  v <- fit$y %*% b
  list(
    x_coef = a, y_coef = b,
    x_coef_std = a * sqrt(colSums(fit$x^2) / fit$df),
    y_coef_std = b * sqrt(colSums(fit$y^2) / fit$df),
    x_loadings = cor(fit$x, u), y_loadings = cor(fit$y, v),
    x_cross_loadings = cor(fit$x, v), y_cross_loadings = cor(fit$y, u)
  )
}

# The test of the x set, entered after the covariates.
multivariate_tests <- function(x, y, z) {
  model <- if (is.null(z)) y ~ x else y ~ z + x
  tests <- c(wilks = "Wilks", pillai = "Pillai", hotelling_lawley = "Hotelling-Lawley", roy = "Roy")
  if (ncol(y) > 1) {
    table <- t(sapply(tests, function(test) summary(manova(model), test = test)$stats["x", -1]))
  } else {
    # manova() refuses one response, for which all four tests are the regression's F test.
    a <- anova(lm(model))
    r2 <- a["x", "Sum Sq"] / sum(a[c("x", "Residuals"), "Sum Sq"])
    table <- cbind(c(1 - r2, r2, r2 / (1 - r2), r2 / (1 - r2)),
                   a["x", "F value"], a["x", "Df"], a["Residuals", "Df"], a["x", "Pr(>F)"])
  }
  dimnames(table) <- list(names(tests), c("value", "F", "df_num", "df_denom", "pvalue"))
  table
}

# Plain columns are named by set, which lets the case run from moments.json as well.
sets <- function(x, y, z = NULL) {
  if (all(c(x, y, z) %in% names(plain))) {
    return(c(list(x = I(x), y = I(y)), if (length(z)) list(covariates = I(z))))
  }
  joined <- function(terms) paste(terms, collapse = " + ")
  list(formula = paste(c(joined(y), "~", joined(x), if (length(z)) c("|", joined(z))), collapse = " "))
}

classical <- function(name, x, y, z = NULL) {
  m <- list(x = columns(x), y = columns(y), z = if (length(z)) columns(z))
  fit <- do.call(canonical, m)
  header <- c(
    list(software = r_version(), command = paste(
      "cancor() of the residuals from the covariates, if any;",
      if (ncol(m$y) > 1) "summary(manova())" else "anova(lm())"
    )),
    sets(x, y, z),
    list(hotelling = "pillai-samson", tolerances = list(FULL_PRECISION))
  )
  write_case(name, header, c(
    list(cancorr_table = by_pair(cancorr = fit$cor), multivariate_tests = do.call(multivariate_tests, m)),
    pair_tables(fit)
  ))
}

xs <- paste0("x", 1:4)
ys <- paste0("y", 1:6)
classical("fewer_x", xs[1:3], ys)
classical("one_x", "x1", ys)
classical("one_y", xs, "y1")
classical("one_each", "x1", "y1")
classical("factors", c("x1", "site", "x1:site"), c("y1", "y2", "grade"))
classical("covariates", xs[1:3], ys, c("age", "x4"))
classical("factor_covariates", c(xs, "grade"), ys[1:3], c("age", "sex", "site"))

rotated <- function(name, n_pairs, normalize) {
  fit <- canonical(columns(xs), columns(ys))
  a <- fit$a[, 1:n_pairs]
  b <- fit$b[, 1:n_pairs]
  loadings <- rbind(cor(fit$x, fit$x %*% a), cor(fit$y, fit$y %*% b))
  # The default eps stops about 1e-3 short of the optimum; a negative one runs all 1,000 steps.
  turn <- varimax(loadings, normalize, eps = -1)$rotmat
  turn <- turn[, order(-colSums((loadings %*% turn)^2))]
  colnames(turn) <- 1:n_pairs
  tables <- pair_tables(fit, a %*% turn, b %*% turn)
  header <- c(
    list(
      software = r_version(),
      command = sprintf("varimax(both sets' loadings, normalize = %s, eps = -1)", normalize),
      note = "Rotated pairs are in order of their summed squared loadings."
    ),
    sets(xs, ys),
    list(rotate = list(n_pairs = n_pairs, normalize = normalize), tolerances = list(list(
      absolute = 1e-7,
      reason = "A search that compares a criterion's values finds its optimum to about 1e-8."
    )))
  )
  write_case(name, header, c(
    list(cancorr = by_pair(cancorr = diag(cor(fit$x %*% a %*% turn, fit$y %*% b %*% turn)))),
    tables[!grepl("cross", names(tables))]
  ))
}

rotated("varimax", 3, TRUE)
rotated("varimax_raw", 2, FALSE)

# psych measures distances by the covariance with divisor n - 1; Mardia and canonpy divide by n.
mardia <- psych::mardia(rows[c(xs, ys)], plot = FALSE)
ratio <- n / (n - 1)
k <- mardia$n.var
df <- k * (k + 1) * (k + 2) / 6
chi2 <- mardia$skew * ratio^3
tests <- rbind(
  skewness = c(value = mardia$b1p * ratio^3, statistic = chi2, df = df,
               pvalue = pchisq(chi2, df, lower.tail = FALSE)),
  kurtosis = c(mardia$b2p * ratio^2, NA, NA, NA)
)
header <- c(
  list(
    software = r_version("psych"), command = "mardia(both sets)",
    note = paste(
      "Skewness and kurtosis are rescaled from psych's divisor n - 1 to Mardia's n. psych refers",
      "kurtosis to its limiting mean and variance and canonpy to the exact ones, so that test is",
      "not quoted."
    )
  ),
  sets(xs, ys), list(tolerances = list(FULL_PRECISION))
)
distances <- matrix(mardia$d^2, dimnames = list(0:(n - 1), "distance"))
write_case("mardia", header, list(mardia = tests, mahalanobis = distances))
