# Gives a fit the fields of ?mgcv::gamObject. Nothing here takes more than O(n + p^2) for a term:
# the costly fields are in gam_deferred.R.
new_gam <- function(setup, model, fit, call) {
  object <- c(
    model_fields(setup),
    row_fields(model, fit$eta),
    coefficient_fields(setup, model, fit),
    smoothing_fields(setup, model, fit),
    likelihood_fields(setup, model, fit),
    list(
      call = as.call(detached(as.list(call), globalenv())), iter = fit$iterations,
      converged = fit$converged, boundary = FALSE
    )
  )
  object$aic <- gam_aic(object, binomial_trials(setup$y), model)
  state <- fit_state(object, setup, model, fit)
  object$outer.info <- outer_info(state, fit)
  ready <- cheap_fields(state, setup$X)
  costly <- costly_fields(state, ready)
  has_hessian <- length(state$sp) == 0 || !is.null(state$smoothing)
  if (!is.null(ready$hat) && has_hessian && !is_compact(setup$X)) {
    # Nothing is left that reads the rows, which a saved fit would hold twice.
    rm("basis", "rows", envir = state)
    state$model <- model[c("penalties", "first")]
  } else if (!is.null(call[["G"]])) {
    remember_matrix(state, setup$X)
  }
  warn_of_conditioning(state)
  # With two names that start so, `$gam` finds neither, even once the class is stripped.
  object <- c(object, costly, list(gamnum = state, gamnum.format = gam_format))
  structure(Filter(Negate(is.null), object), class = c("gamnum_gam", "gam", "glm", "lm"))
}

fit_state <- function(object, setup, model, fit) {
  map <- setup[["P"]]
  is_large <- length(fit$beta) > report_limits$mgcv && is.null(map)
  state <- new_state(
    object,
    model = model, beta = fit$beta, prediction_map = map, aliases = fit$aliases,
    covariance_root = fit[["covariance_root"]], information_root = fit$information_root,
    inverse = if (is_large) fit[["covariance"]], factored = fit[["factored"]],
    edf1 = fit[["coefficient_edf1"]], penalty_sp = fit$sp, dropped = fit$dropped + 1L,
    unpenalized = setdiff(unpenalized_columns(setup), fit$dropped + 1L),
    design = if (is_compact(setup$X)) setup$X, recipes = setup[["recipes"]], variances = NULL
  )
  state$variances <- if (is_factored(state)) {
    fit$se^2 * if (isTRUE(fit$scale > 0)) state$scale / fit$scale else state$scale
  } else if (is_large) {
    state$scale * diag(state$inverse)
  } else {
    diag(posterior_covariance(state))
  }
  if (length(state$sp) > 0 && (fit$reml_hessian_is_exact || is.na(fit$reml))) {
    state$smoothing <- smoothing_of(fit, state)
  }
  state
}

warn_of_conditioning <- function(state) {
  if (state$inflation > 1e11) {
    warn("ill_conditioned", paste(
      "`Vp` is too ill-conditioned to give standard errors in other packages, though predict(),",
      "summary(), anova() and plot() do not need it: look for separation, a level with no events,",
      "or a covariate far from its origin"
    ))
  }
}

model_fields <- function(setup) {
  home <- formula_functions(setup$terms)
  frame <- setup$mf
  attr(frame, "terms") <- detached(attr(frame, "terms"), home)
  predictors <- detached(setup$pred.formula, home)
  variables <- paste0("`", all.vars(setup$terms), "`")
  attr(predictors, "full") <- stats::reformulate(variables, env = home)
  c(
    setup[intersect(names(setup), c(
      "family", "nsdf", "assign", "contrasts", "xlevels", "cmX", "var.summary", "min.edf", "offset"
    ))],
    detached(setup[c("formula", "terms", "pterms", "smooth")], home),
    list(
      model = frame, pred.formula = predictors, na.action = attr(frame, "na.action"),
      paraPen = setup$pP
    )
  )
}

row_fields <- function(model, eta) {
  list(
    y = model$y, linear.predictors = eta, fitted.values = row_values(model, eta, "mean"),
    prior.weights = model$weights, residuals = row_values(model, eta, "working_residual"),
    weights = row_values(model, eta, "weight")
  )
}

coefficient_fields <- function(setup, model, fit) {
  map <- setup[["P"]]
  list(
    coefficients = stats::setNames(drop(in_prediction_basis(fit$beta, map)), setup$term.names),
    edf = stats::setNames(fit$coefficient_edf, setup$term.names),
    rank = fit$rank,
    df.residual = sum(model$weights > 0) - fit$edf
  )
}

smoothing_fields <- function(setup, model, fit) {
  sp <- stats::setNames(fit$sp[is.na(model$sp)], names(setup$sp))
  score <- if (is.nan(fit$reml)) NA_real_ else fit$reml + trials_constant(setup, model, fit$eta)
  list(
    sp = sp,
    full.sp = if (!is.null(setup[["L"]])) exp(setup$lsp0 + drop(setup[["L"]] %*% log(sp))),
    method = "REML",
    optimizer = c("outer", "gamnum"),
    gcv.ubre = c(REML = score)
  )
}

outer_info <- function(state, fit) {
  if (length(state$sp) == 0) {
    return(NULL)
  }
  hessian <- state$smoothing$hessian
  if (is.null(hessian)) {
    order <- length(state$sp) + state$model$has_scale
    hessian <- .Call(C_defer, state, "hess", c(order, order), NULL)
  }
  list(
    conv = if (fit$converged) "full convergence" else "no convergence",
    iter = fit$reml_iterations, hess = hessian
  )
}

# ---- The likelihood ----

# A fit's figures that come from the likelihood. R's family functions clip the mean, so every value
# of a row is the library's.

# The library's model of a fit's rows.
row_model <- function(object) {
  c(library_family(object$family), list(y = object$y, weights = object$prior.weights))
}

binomial_trials <- function(response) if (NCOL(response) == 2) as.double(rowSums(response))

# The library sees the product of a row's trials and its weight. With `trials` given apart, a weight
# counts copies of the row, which changes the binomial coefficients.
log_likelihood <- function(model, eta, scale, trials = NULL) {
  used <- model$weights > 0
  copies <- 1
  if (!is.null(trials)) {
    copies <- model$weights / trials
    model$weights <- trials
  }
  sum((copies * row_values(model, eta, "log_likelihood", scale))[used])
}

# As in gam(), the likelihood of a gaussian fit is at the scale that maximises it, and any other at
# REML's.
gam_aic <- function(object, trials, model = row_model(object)) {
  used <- sum(model$weights > 0)
  scale <- if (model$family == "gaussian") object$deviance / used else object$reml.scale
  if (!isTRUE(scale > 0 && scale < Inf)) {
    return(if (isTRUE(scale == 0)) -Inf else NA_real_)
  }
  parameters <- sum(object$edf) + model$has_scale
  2 * (parameters - log_likelihood(model, object$linear.predictors, scale, trials))
}

likelihood_fields <- function(setup, model, fit) {
  list(
    deviance = fit$deviance,
    null.deviance = null_deviance(setup, model),
    df.null = sum(model$weights > 0) - 1,
    scale.estimated = model$has_scale, sig2 = fit$fletcher_scale, scale = fit$fletcher_scale,
    reml.scale = if (is.nan(fit$reml_scale)) NA_real_ else fit$reml_scale
  )
}

# As in gam(), a model with no intercept is compared with the mean too.
null_deviance <- function(setup, model) {
  if (setup$intercept && any(setup$offset != 0)) {
    # Whatever this fit could warn of, the model's own fit has.
    return(suppressWarnings(pirls(
      matrix(1, setup$n), model$y, setup$family,
      weights = model$weights, offset = setup$offset
    ))$deviance)
  }
  # A family's default link reaches every mean inside its range. At the edge, every y is the mean.
  model$link <- model$default_link
  eta <- stats::make.link(model$link)$linkfun(sum(model$weights * model$y) / sum(model$weights))
  if (!is.finite(eta)) {
    return(0)
  }
  sum(row_values(model, rep(eta, setup$n), "deviance_residual")[model$weights > 0]^2)
}

# What keeping the trials apart from the weights adds to the score.
trials_constant <- function(setup, model, eta) {
  if (NCOL(setup$y) == 1 || all(setup$w == 1)) {
    return(0)
  }
  log_likelihood(model, eta, 1) - log_likelihood(model, eta, 1, binomial_trials(setup$y))
}

residuals.gamnum_gam <- function(object, type = "deviance", ...) {
  type <- match.arg(type, c("deviance", "pearson", "scaled.pearson", "working", "response"))
  from_library <- function(which) row_values(row_model(object), object$linear.predictors, which)
  stats::naresid(object$na.action, switch(type,
    deviance = from_library("deviance_residual"),
    pearson = from_library("pearson_residual"),
    scaled.pearson = from_library("pearson_residual") / sqrt(object$sig2),
    working = object$residuals,
    response = object$y - object$fitted.values
  ))
}
