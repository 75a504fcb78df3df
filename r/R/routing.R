# Where calls run, and why.

route_log <- function(clear = FALSE, models = FALSE) {
  check_flag(clear, "clear")
  check_flag(models, "models")
  log <- .Call(C_route_log, clear)
  entries <- model_log$entries
  if (clear) model_log$entries <- list()
  steps <- log$earlier + seq_along(log$columns$op)
  # One count numbers both the library's steps and the models, each of which follows its steps.
  ends <- vapply(entries, `[[`, 0, "steps")
  earlier <- model_log$count - length(entries)
  ids <- c(steps + earlier + findInterval(steps - 1, ends), ends + earlier + seq_along(entries))
  columns <- Map(log$columns, names(log$columns), f = function(column, name) {
    blank <- vector(typeof(column), 1)
    c(column, vapply(entries, function(entry) c(entry[[name]], blank)[1], blank))
  })
  shown <- if (models) length(steps) + seq_along(entries) else order(ids)
  as_table(lapply(c(list(id = ids), columns), `[`, shown))
}

# The routed models are kept apart from the library's steps, of which one fit can make thousands.
model_log <- list2env(list(entries = list(), count = 0, kept = 1000))

# What routing learns about a model, for log_model().
open_model_entry <- function(fitter) {
  list2env(list(
    op = fitter, kernel = "gamnum", rule = "supported", reason = "gamnum supports the model",
    started = proc.time()[["elapsed"]], steps = .Call(C_route_counts)[1]
  ))
}

# `entry$fit` is the result, if the call has one. `formula` is NULL if it was not evaluated.
log_model <- function(entry, formula) {
  counts <- .Call(C_route_counts)
  fit <- entry$fit
  if (is.null(formula)) formula <- fit[["formula"]]
  row <- c(mget(c("op", "kernel", "rule", "reason"), entry), list(
    rows = as.double(NROW(fit[["y"]])), cols = as.double(length(fit[["coefficients"]])), count = 1,
    backend = if (entry$kernel == "gamnum" && counts[2] > entry$steps) "gpu" else "cpu",
    precision = "f64", note = if (!is.null(formula)) deparse1(formula, nlines = 4),
    seconds = proc.time()[["elapsed"]] - entry$started,
    status = if (is.null(fit)) "stopped" else "ok", steps = counts[1]
  ))
  model_log$count <- model_log$count + 1
  entries <- c(model_log$entries, list(row))
  model_log$entries <- if (length(entries) > model_log$kept) entries[-1] else entries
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
  qr_solve = "least_squares", pirls = "pirls_pass", fit_gam = "pirls_pass", fit_gams = "reml_many"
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

# The library still reads a calibration from its own usual folder, while this one has none.
set_calibration_folder <- function() {
  .Call(C_set_calibration_folder, path.expand(tools::R_user_dir("gamnum", "config")))
}

calibrate_routes <- function() {
  set_calibration_folder()
  .Call(C_calibrate)
  invisible(gamnum_options())
}

warm_up <- function() {
  invisible(.Call(C_warm_up))
}
