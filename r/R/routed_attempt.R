# gamnum's attempt at a routed call. It declines whatever it would not fit with mgcv's meaning.

# The arguments that gamnum honours, beside `setup_arguments`.
honoured_arguments <- list(
  gam = c("method", "optimizer", "control", "scale", "sp", "min.sp", "H", "gamma"),
  bam = c("method", "control", "scale", "sp", "min.sp", "gamma", "discrete", "nthreads")
)

# Those that only tune mgcv's computation.
tuning_arguments <- list(
  gam = NULL, bam = c("chunk.size", "cluster", "gc.level", "use.chol", "samfrac", "coef")
)

routed_methods <- list(gam = c("GCV.Cp", "REML", "ML"), bam = c("fREML", "GCV.Cp", "REML", "ML"))

fit_by_gamnum <- function(fitter, arguments) {
  call <- arguments$call
  defaults <- formals(mgcv_function(fitter))
  known <- c(setup_arguments, honoured_arguments[[fitter]], tuning_arguments[[fitter]])
  check_other_arguments(call, known, defaults, arguments$caller)
  evaluated <- setdiff(intersect(names(call), known), row_arguments)
  values <- sapply(evaluated, argument_value, arguments = arguments, simplify = FALSE)
  criterion <- routed_criterion(fitter, values, defaults)
  saved_options <- use_threads(criterion$control)
  on.exit(options(saved_options))
  discrete <- routed_rounding(values, criterion)
  setup <- routed_setup(values, arguments, criterion, discrete)
  fit <- fit_setup(setup, criterion, NULL, call)
  if (criterion$control$keepData) fit$data <- values[["data"]]
  fit$aic <- mgcv_aic(fit, fitter)
  # As in gam(), the object that was given is left with the estimates.
  if (fitter == "gam" && is_extended(setup$family) && estimates_thetas(setup$family)) {
    setup$family$putTheta(fit$family$getTheta())
  }
  if (fitter == "bam") as_bam(fit, criterion) else fit
}

# Any other argument, of this mgcv or a later one, must be a name or a constant that has its default
# value. A call is left for mgcv, which alone knows where to evaluate it.
check_other_arguments <- function(call, known, defaults, caller) {
  for (name in setdiff(names(call)[-1], known)) {
    is_default <- name %in% names(defaults) && !is.language(defaults[[name]]) &&
      !is.call(call[[name]]) && identical(eval(call[[name]], caller), defaults[[name]])
    if (!is_default) {
      decline("argument", if (nzchar(name)) backquoted(name) else "an unnamed argument", " is given")
    }
  }
}

routed_criterion <- function(fitter, values, defaults) {
  value <- function(name) if (name %in% names(values)) values[[name]] else eval(defaults[[name]])
  method <- value("method")
  if (!is_string(method) || !method %in% routed_methods[[fitter]]) {
    decline("argument", "`method` is ", deparse1(method, nlines = 1))
  }
  criterion <- read_criterion(method, value("gamma"), value("scale"), value("control"))
  criterion$method <- method
  if (fitter == "gam") {
    optimizer <- value("optimizer")
    if (optimizer[1] != "outer" || !all(optimizer[-1] %in% c("newton", "bfgs", "nlm", "optim"))) {
      decline("argument", "`optimizer` is ", deparse1(optimizer, nlines = 1))
    }
    return(criterion)
  }
  for (name in intersect(names(values), c(setdiff(tuning_arguments$bam, "cluster"), "nthreads"))) {
    if (!mode(values[[name]]) %in% c("numeric", "logical", mode(defaults[[name]]))) {
      decline("argument", backquoted(name), " is not a number")
    }
  }
  criterion$control$nthreads <- max(1, value("nthreads"), na.rm = TRUE)
  # bam() has this estimator alone.
  criterion$control$scale.est <- "pearson"
  criterion
}

# bam()'s `discrete`, as that of fit_gam().
routed_rounding <- function(values, criterion) {
  discrete <- values[["discrete"]]
  if (!"discrete" %in% names(values) || isFALSE(discrete)) {
    return(FALSE)
  }
  if (criterion$method != "fREML") decline("argument", "`discrete` needs the method fREML")
  if (is.numeric(discrete) && length(discrete) > 1) discrete <- TRUE
  check_discrete(discrete)
  has_tensors <- any(c("te", "ti", "t2") %in% called_names(values[["formula"]]))
  if (has_tensors && any(c("sp", "min.sp") %in% c(names(values), names_given(values$formula)))) {
    decline("argument", "`discrete` may reorder the smoothing parameters of a tensor product")
  }
  discrete
}

# The names of the arguments in some code.
names_given <- function(code) {
  if (is.call(code)) c(names(code), unlist(lapply(as.list(code), names_given)))
}

routed_setup <- function(values, arguments, criterion, discrete) {
  given <- values[intersect(names(values), setdiff(setup_arguments, "data"))]
  for (name in intersect(row_arguments, names(arguments$call))) {
    given[[name]] <- row_argument_code(arguments, name)
  }
  if (is.character(given[["formula"]])) decline("argument", "`formula` is text")
  given$formula <- as_gam_formula(given[["formula"]], arguments$caller)
  given$family <- routed_family(if ("family" %in% names(given)) given$family else gaussian())
  if ("data" %in% names(values) && !is.list(values$data)) decline("argument", "`data` is no list")
  if ("na.action" %in% names(given) && is.null(given$na.action)) {
    decline("argument", "`na.action` is NULL")
  }
  sp <- values[["sp"]]
  check_gam_sp(sp)
  if (anyNA(sp)) decline("argument", "`sp` has missing values")
  setup <- formula_setup(given, values[["data"]], arguments$caller, criterion, discrete)
  if (has_other_draws(arguments)) decline("random", "the model itself draws random numbers")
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
  trials <- if (identical(named_row(setup$family)$has_trials, TRUE)) binomial_trials(setup$y)
  if (min(setup$w, trials) == 0) decline("meaning", "mgcv counts the rows of zero weight")
  if (identical(named_row(setup$family)$family, "scaled_t") && any(setup$w != 1)) {
    decline("meaning", "mgcv leaves the weights of scat() out of the covariance")
  }
}

# A script may compare the AIC of a fit by gamnum with that of one by mgcv, so where ?fit_gam's
# likelihood is another, this is the family object's.
mgcv_aic <- function(fit, fitter) {
  weights <- fit$prior.weights
  name <- fit$family$family[1]
  is_other <- name %in% c("Gamma", "inverse.gaussian") && any(weights != 1) ||
    name %in% c("gaussian", "inverse.gaussian") && !fit$scale.estimated
  if (!is_other) {
    return(fit$aic)
  }
  deviance <- likelihood_scale(fit, list(weights = weights)) * sum(weights)
  fit$family$aic(fit$y, 1, fit$fitted.values, weights, deviance) + 2 * sum(fit$edf)
}

as_bam <- function(fit, criterion) {
  if (criterion$method == "fREML") {
    fit$method <- "fREML"
    names(fit$gcv.ubre) <- "fREML"
  }
  `oldClass<-`(fit, append(oldClass(fit), "bam", 1))
}
