# What the make.R scripts share: R's canonical correlations, and the writer of a case's JSON file.

r_version <- function(package = NULL) {
  paste(c(paste("R", getRversion()), if (!is.null(package)) paste(package, packageVersion(package))),
        collapse = ", ")
}

# Round, write and read back, so that R works on exactly the rows that canonpy will read.
store_rows <- function(rows) {
  numeric <- vapply(rows, is.numeric, TRUE)
  rows[numeric] <- lapply(rows[numeric], round, 3)
  write.csv(rows, "rows.csv", row.names = FALSE, quote = FALSE)
  read.csv("rows.csv", stringsAsFactors = TRUE)
}

# cancor() of what the covariates leave. Its variates have a sum of squares of 1; canonpy's, like
# those of Stata and SAS, have a variance of 1.
canonical <- function(x, y, z = NULL, w = rep(1, nrow(x))) {
  z <- cbind(rep(1, nrow(x)), z)
  w <- w / mean(w)
  left <- function(m) {
    matrix(lm.wfit(z, m, w)$residuals * sqrt(w), nrow(m), dimnames = list(NULL, colnames(m)))
  }
  x <- left(x)
  y <- left(y)
  fit <- cancor(x, y, xcenter = FALSE, ycenter = FALSE)
  pairs <- seq_along(fit$cor)
  df <- nrow(x) - ncol(z)
  coef <- function(m, set) {
    matrix(m[, pairs] * sqrt(df), ncol(set), dimnames = list(colnames(set), pairs))
  }
  list(x = x, y = y, df = df, cor = fit$cor, a = coef(fit$xcoef, x), b = coef(fit$ycoef, y))
}

by_pair <- function(...) {
  table <- cbind(...)
  rownames(table) <- seq_len(nrow(table))
  table
}

# `tables` is a named list of matrices with row and column names. NA is a figure not quoted.
write_case <- function(name, header, tables) {
  json <- function(value) jsonlite::toJSON(value, auto_unbox = TRUE, digits = NA)
  table_lines <- function(title) {
    m <- tables[[title]]
    text <- matrix(ifelse(is.na(m), "", sprintf("%.17g", m)), nrow(m))
    rows <- sprintf('    "%s": %s', rownames(m), apply(text, 1, function(row) json(I(row))))
    sprintf('  "%s": {\n   "columns": %s,\n   "rows": {\n%s\n   }\n  }',
            title, json(I(colnames(m))), paste(rows, collapse = ",\n"))
  }
  header$source <- "make.R in this folder, run on the generated rows in rows.csv"
  writeLines(c(
    "{", sprintf(' "%s": %s,', names(header), vapply(header, json, "")), ' "tables": {',
    paste(vapply(names(tables), table_lines, ""), collapse = ",\n"), " }", "}"
  ), paste0(name, ".json"))
}

FULL_PRECISION <- list(
  relative = 1e-9,
  reason = "R's figures are stored to 17 digits, and the last few depend on the order of arithmetic."
)
