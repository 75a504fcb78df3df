# gamnum's attempt at a routed call. It declines whatever it would not fit with mgcv's meaning.

# The arguments that gamnum honours, beside `setup_arguments`.
honoured_arguments <- list(
  gam = c("method", "optimizer", "control", "scale", "sp", "min.sp", "H", "gamma"),
  bam = c("method", "control", "scale", "sp", "gamma", "discrete", "nthreads")
)

# Those that only tune mgcv's computation.
tuning_arguments <- list(
  gam = NULL, bam = c("chunk.size", "cluster", "gc.level", "use.chol", "samfrac", "coef")
)

routed_methods <- list(gam = c("GCV.Cp", "REML", "ML"), bam = c("fREML", "GCV.Cp", "REML", "ML"))

# Ends the attempt. `rule` is the log's word for the kind of reason.
decline <- function(rule, ...) abort("declined", paste0(...), rule = rule)

# A list of gamnum's `fit` and the `warnings` of mgcv's set-up, which wait until the fit stands.
# Where gamnum has a warning of its own, the user gets mgcv's fit and mgcv's warnings.
attempt_fit <- function(fitter, arguments) {
  values <- routed_values(fitter, arguments)
  warnings <- list()
  hold <- function(warning) {
    if (inherits(warning, "gamnum_warning")) {
      decline(sub("^gamnum_", "", class(warning)[1]), conditionMessage(warning))
    }
    warnings[[length(warnings) + 1]] <<- warning
    tryInvokeRestart("muffleWarning")
  }
  fit <- withCallingHandlers(fit_by_gamnum(fitter, values, arguments), warning = hold)
  list(fit = fit, warnings = warnings)
}

# The values of the arguments that were given.
routed_values <- function(fitter, arguments) {
  known <- c(setup_arguments, honoured_arguments[[fitter]], tuning_arguments[[fitter]])
  check_other_arguments(arguments, known, formals(mgcv_function(fitter)))
  hold_values(arguments, setdiff(known, row_arguments))
  formula <- arguments$values[["formula"]]
  if (is.character(formula)) decline("argument", "`formula` is text")
  if (is.list(formula)) decline("unsupported", "`formula` is a list")
  as_gam_formula(formula)
  if (!mode(arguments$values[["data"]]) %in% c("list", "NULL")) {
    decline("argument", "`data` is not a data frame or a list")
  }
  hold_values(arguments, row_arguments)
  arguments$values
}

fit_by_gamnum <- function(fitter, values, arguments) {
  criterion <- routed_criterion(fitter, values)
  saved_options <- use_threads(criterion$control)
  on.exit(options(saved_options))
  setup <- routed_setup(values, arguments, criterion)
  fit <- (if (fitter == "gam") fit_as_gam else fit_as_bam)(setup, criterion, arguments$call)
  if (criterion$control$keepData) fit$data <- values[["data"]]
  as_routed(fit, fitter, criterion, values)
}

fit_as_gam <- function(setup, criterion, call) {
  fit <- fit_setup(setup, criterion, NULL, call)
  name <- fit$family$family[1]
  is_other <- name %in% c("Gamma", "inverse.gaussian") && any(fit$prior.weights != 1) ||
    name %in% c("gaussian", "inverse.gaussian") && !fit$scale.estimated
  if (is_other) fit$aic <- family_aic(fit, likelihood_scale(fit, list(weights = fit$prior.weights)))
  # As in gam(), the object that was given is left with the estimates.
  if (is_extended(setup$family) && estimates_thetas(setup$family)) {
    setup$family$putTheta(fit$family$getTheta())
  }
  fit
}

# A script may compare the AIC of a fit by gamnum with that of one by mgcv. So where ?fit_gam has
# another likelihood, a routed fit has the family object's, at this `scale`.
family_aic <- function(fit, scale) {
  weights <- fit$prior.weights
  fit$family$aic(fit$y, 1, fit$fitted.values, weights, scale * sum(weights)) + 2 * sum(fit$edf)
}

# Any other argument, of this mgcv or a later one, must be a name or a constant that has its default
# value. A call is left for mgcv, which alone knows where to evaluate it.
check_other_arguments <- function(arguments, known, defaults) {
  call <- arguments$call
  for (name in setdiff(names(call)[-1], known)) {
    is_default <- name %in% names(defaults) && !is.language(defaults[[name]]) &&
      !is.call(call[[name]]) && identical(evaluate_argument(arguments, name), defaults[[name]])
    if (!is_default) {
      decline("argument", if (nzchar(name)) backquoted(name) else "an extra value", " is given")
    }
  }
}

routed_criterion <- function(fitter, values) {
  defaults <- formals(mgcv_function(fitter))
  value <- function(name) if (name %in% names(values)) values[[name]] else eval(defaults[[name]])
  method <- value("method")
  if (!is_string(method) || !method %in% routed_methods[[fitter]]) {
    decline("argument", "`method` is ", deparse1(method, nlines = 1))
  }
  criterion <- read_criterion(method, value("gamma"), value("scale"), value("control"))
  criterion$method <- method
  criterion$discrete <- FALSE
  if (fitter == "bam") {
    return(bam_criterion(criterion, values))
  }
  # The outer optimizers all seek the same minimum. The others change the estimate.
  optimizer <- value("optimizer")
  if (optimizer[1] != "outer" || !all(optimizer[-1] %in% c("newton", "bfgs", "nlm", "optim"))) {
    decline("argument", "`optimizer` is ", deparse1(optimizer, nlines = 1))
  }
  criterion
}

routed_setup <- function(values, arguments, criterion) {
  given <- values[intersect(names(values), setdiff(setup_arguments, "data"))]
  by_row <- intersect(names(given), row_arguments)
  given[by_row] <- lapply(given[by_row], code_for)
  given$family <- routed_family(if ("family" %in% names(given)) given$family else gaussian())
  if ("na.action" %in% names(given) && is.null(given$na.action)) {
    decline("argument", "`na.action` is NULL")
  }
  sp <- values[["sp"]]
  check_gam_sp(sp)
  if (anyNA(sp)) decline("argument", "`sp` has missing values")
  setup <- formula_setup(given, values[["data"]], arguments$caller, criterion, criterion$discrete)
  check_no_draws(arguments, "formula")
  refuse_integer64(setup$mf)
  check_same_meaning(setup)
  fix_parameters(with_fixed_penalties(setup, values[["min.sp"]], values[["H"]]), sp, TRUE)
}

# To mgcv a family's name is code, which sees mgcv's own names and the global ones.
routed_family <- function(family) {
  if (is_string(family)) family <- eval(str2lang(family), asNamespace("mgcv"))
  as_family(family)
}

# The cases among the differences of ?fit_gam that change a fit.
check_same_meaning <- function(setup) {
  if (ncol(setup$X) > nrow(setup$X)) decline("meaning", "there are more coefficients than rows")
  row <- named_row(setup$family)
  trials <- if (isTRUE(row$has_trials)) binomial_trials(setup$y)
  if (min(setup$w, trials) == 0) decline("meaning", "mgcv counts the rows of zero weight")
  if (identical(row$family, "scaled_t") && any(setup$w != 1)) {
    decline("meaning", "mgcv leaves the weights of scat() out of the covariance")
  }
}
