# Where calls run, and why.

route_log <- function(clear = FALSE) {
  check_flag(clear, "clear")
  log <- .Call(C_route_log, clear)
  as_table(c(list(id = log$earlier + seq_along(log$columns$op)), log$columns))
}

explain_route <- function(op, rows, cols = rows, count = 1, nrhs = 1) {
  if (!is_string(op)) refuse("`op` must be one string")
  check_count(rows, "rows")
  check_count(cols, "cols")
  check_count(count, "count")
  check_count(nrhs, "nrhs")
  if (op %in% names(function_ops)) op <- function_ops[[op]]
  route <- .Call(C_explain_route, op, as.double(c(rows, cols, count)), nrhs)
  known_later <- c("kernel", "precision", "fell_back", "note", "seconds", "status")
  as_table(route[!names(route) %in% known_later])
}

# The op that decides each function's route, where their names differ.
function_ops <- c(
  chol_factor = "cholesky_lower", eigen_factor = "syevd", eigen_values = "syevd", qr_factor = "qr",
  qr_solve = "least_squares", pirls = "pirls_pass", fit_gam = "pirls_pass"
)

gamnum_options <- function() {
  table <- .Call(C_options)
  as_table(c(list(option = paste0("gamnum.", table$name)), table[-1L]), rows = table$name)
}

doctor <- function() {
  report <- .Call(C_doctor)
  cat(report)
  invisible(strsplit(report, "\n", fixed = TRUE)[[1L]])
}

calibrate_routes <- function() {
  .Call(C_calibrate)
  invisible(gamnum_options())
}

warm_up <- function() {
  invisible(.Call(C_warm_up))
}
