# routed_gam() and routed_bam(): gamnum fits what it can, and mgcv the rest.

# Their arguments are those of the installed mgcv, which is loaded only when one of them is used.
# nolint start: object_name_linter. R calls it by this name.
.onLoad <- function(libname, pkgname) {
  # nolint end
  set_calibration_folder()
  home <- asNamespace(pkgname)
  delayedAssign("routed_gam", routed_function("gam"), assign.env = home)
  delayedAssign("routed_bam", routed_function("bam"), assign.env = home)
}

mgcv_function <- function(fitter) getExportedValue("mgcv", fitter)

routed_function <- function(fitter) {
  body <- bquote(route_model(.(fitter), match.call(), parent.frame()))
  as.function(c(formals(mgcv_function(fitter)), body), environment(routed_function))
}

# `fitter` is "gam" or "bam", and `call` was written in `caller`.
route_model <- function(fitter, call, caller) {
  arguments <- held_arguments(call, caller)
  entry <- open_model_entry(fitter)
  on.exit(log_model(entry, arguments$values[["formula"]]))
  attempt <- tryCatch(attempt_fit(fitter, arguments), error = function(error) {
    if (is_time_limit(error)) stop(error)
    is_unsupported <- inherits(error, "gamnum_unsupported")
    entry$rule <- c(error[["rule"]], if (is_unsupported) "unsupported" else "error")[1]
    entry$reason <- conditionMessage(error)
    entry$kernel <- "mgcv"
    NULL
  })
  if (is.null(attempt)) {
    entry$fit <- fit_by_mgcv(fitter, arguments, lasting_call(call, fitter))
  } else {
    for (held in attempt$warnings) warning(held)
    attempt$fit$call <- lasting_call(call, fitter)
    entry$fit <- attempt$fit
  }
  entry$fit
}

# setTimeLimit() interrupts by an error that has no class of its own.
is_time_limit <- function(error) {
  limits <- paste("reached", c("elapsed", "CPU", "session elapsed", "session CPU"), "time limit")
  conditionMessage(error) %in% gettext(limits, domain = "R")
}

# The result records `user_call` wherever mgcv recorded the call that it was given.
fit_by_mgcv <- function(fitter, arguments, user_call) {
  replay <- replayed_arguments(arguments)
  replay$call[[1]] <- call("::", quote(mgcv), as.name(fitter))
  fit <- eval(replay$call, replay$env)
  for (field in list("call", "cl", c("G", "cl"))) {
    recorded <- Reduce(function(part, name) if (is.list(part)) part[[name]], field, fit)
    # A fit from a set-up has the set-up's call.
    if (is.call(recorded) && identical(names(recorded), names(user_call))) fit[[field]] <- user_call
  }
  fit
}

# update() may evaluate a fit's call anywhere. So a name such as lapply()'s FUN, which does not
# stand for the routed function at the top level, gives way to the full one.
lasting_call <- function(call, fitter) {
  name <- paste0("routed_", fitter)
  found <- if (is.name(call[[1]])) get0(as.character(call[[1]]), globalenv(), "function")
  if (!identical(found, get(name))) call[[1]] <- call("::", quote(gamnum), as.name(name))
  call
}
