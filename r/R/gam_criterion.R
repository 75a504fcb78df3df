# gam()'s arguments that say what is minimised, and how far.

criteria <- c(REML = "REML", fREML = "REML", ML = "ML", GCV.Cp = "GCV")

# In the order of the library's gamnum_criterion.
criterion_codes <- c(REML = 0L, ML = 1L, GCV = 2L)

is_number <- function(x) is.numeric(x) && length(x) == 1L && is.finite(x)

# The checked arguments, for with_criterion().
read_criterion <- function(method = "REML", gamma = 1, scale = 0, control = list()) {
  if (!is_string(method) || !method %in% names(criteria)) {
    abort("unsupported", with_routing_hint(paste0(
      "`method = ", deparse(method, nlines = 1), "` is not supported, only ",
      toString(dQuote(names(criteria), FALSE))
    )))
  }
  if (!is_number(gamma) || gamma <= 0) refuse("`gamma` must be a positive number")
  if (!is_number(scale)) refuse("`scale` must be a number")
  control <- read_control(control)
  list(criterion = criteria[[method]], gamma = gamma, scale = scale, control = control)
}

# All of gam.control()'s entries. Those that nothing here reads tune mgcv's own optimizers.
read_control <- function(control) {
  labels <- names(control)
  if (!is.list(control) || length(control) > 0 && (is.null(labels) || !all(nzchar(labels)))) {
    refuse("`control` must be a named list, as from mgcv::gam.control()")
  }
  control <- tryCatch(do.call(mgcv::gam.control, control), error = function(e) {
    refuse("`control` is not valid: ", conditionMessage(e))
  })
  for (name in c("irls.reg", "edge.correct")) {
    if (control[[name]] != 0) abort("unsupported", paste0("`control$", name, "` is not supported"))
  }
  check_count(control$maxit, "control$maxit", least = 1)
  if (!isTRUE(control$newton$conv.tol > 0)) refuse("`control$newton$conv.tol` must be positive")
  control
}

# The entries that change the set-up, or NULL if they are the defaults.
setup_control <- function(control) {
  entries <- control[c("idLinksBases", "scalePenalty")]
  if (!all(unlist(entries))) entries
}

# The model under a criterion from read_criterion(). Its `scale` is that of gamnum_model.
with_criterion <- function(model, asked) {
  criterion <- if (model$is_extended && asked$criterion == "GCV") "REML" else asked$criterion
  control <- asked$control
  # The tolerances differ in meaning, so the defaults correspond and the others scale with them.
  strictness <- min(control$epsilon / 1e-7, control$newton$conv.tol / 1e-6)
  model$tolerance <- min(max(strictness * model$tolerance, 1e-13), 1e-4)
  model$max_iterations <- control$maxit
  c(model, list(
    criterion = criterion_codes[[criterion]], gamma = as.double(asked$gamma),
    scale = model_scale(model, criterion, as.double(asked$scale)),
    scale_estimator = control$scale.est
  ))
}

# As in gam(), only GCV and UBRE can change the scale of a Poisson or binomial fit, and nothing that
# of negbin().
model_scale <- function(model, criterion, scale) {
  if (model$has_scale || model$is_extended) {
    return(max(scale, 0))
  }
  name <- if (is_custom(model)) named_row(model$object)$family else model$family
  if (criterion == "GCV" && name != "negbin") {
    return(scale)
  }
  if (!scale %in% 0:1) {
    warn("ignored_argument", paste0(
      "`scale` is ignored for the ", name, " family",
      if (name != "negbin") paste0(" under ", criterion, ": use quasi", name, "()")
    ))
  }
  0
}

criterion_name <- function(model) names(criterion_codes)[c(model[["criterion"]], 0L)[1] + 1L]

estimates_scale <- function(model) {
  scale <- c(model[["scale"]], 0)[1]
  scale < 0 || scale == 0 && model$has_scale
}

# The scale that a fit reports. An extended family's is the criterion's own.
reported_scale <- function(model, fit, rows = sum(model$weights > 0)) {
  if (!estimates_scale(model)) {
    return(if (isTRUE(model[["scale"]] > 0)) model[["scale"]] else 1)
  }
  switch(if (model$is_extended) "criterion" else c(model[["scale_estimator"]], "fletcher")[1],
    criterion = fit$reml_scale, fletcher = fit$fletcher_scale, pearson = fit$scale,
    deviance = fit$deviance / (rows - fit$edf)
  )
}

# Sets the threads that `control` asks for, and returns the options to restore.
use_threads <- function(control) {
  options(if (control$nthreads > 1) list(gamnum.threads = control$nthreads) else list())
}
