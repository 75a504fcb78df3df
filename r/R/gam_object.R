# Gives a fit the fields of ?mgcv::gamObject. Nothing here takes more than O(n + p^2) for a term:
# the costly fields are in gam_deferred.R.
new_gam <- function(setup, model, fit, call) {
  setup$family <- fitted_family(setup$family, model)
  report <- family_report(setup$family, model, setup, fit$eta)
  if (!is.null(report[["family"]])) setup$family$family <- report[["family"]]
  object <- c(
    model_fields(setup),
    row_fields(model, fit$eta),
    coefficient_fields(setup, model, fit),
    smoothing_fields(setup, model, fit),
    likelihood_fields(setup, model, fit, report),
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
  has_derivatives <- searched_count(state) == 0 || !is.null(state$smoothing)
  if (!is.null(ready$hat) && has_derivatives && !is_compact(setup$X)) {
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
    design = if (is_compact(setup$X)) setup$X, recipes = setup[["recipes"]], variances = NULL,
    theta_count = length(free_thetas(model)), by_gcv = criterion_name(model) == "GCV",
    min_sp = setup[["min.sp"]]
  )
  state$variances <- if (is_factored(state)) {
    fit$se^2 * if (isTRUE(fit$scale > 0)) state$scale / fit$scale else state$scale
  } else if (is_large) {
    state$scale * diag(state$inverse)
  } else {
    diag(posterior_covariance(state))
  }
  # GCV needs no Hessian, only the slopes, which a large fit leaves until they are read.
  is_final <- any(state$by_gcv & !is_large, fit$reml_hessian_is_exact, is.na(fit$reml))
  if (searched_count(state) > 0 && is_final) state$smoothing <- smoothing_of(fit, state)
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
  criterion <- criterion_name(model)
  score <- if (is.nan(fit$reml)) NA_real_ else fit$reml + trials_constant(setup, model, fit$eta)
  list(
    sp = sp,
    full.sp = if (!is.null(setup[["L"]])) exp(setup$lsp0 + drop(setup[["L"]] %*% log(sp))),
    method = if (criterion == "GCV" && !estimates_scale(model)) "UBRE" else criterion,
    optimizer = c("outer", "gamnum"),
    gcv.ubre = stats::setNames(score, if (criterion == "GCV") "GCV.Cp" else criterion)
  )
}

outer_info <- function(state, fit) {
  if (searched_count(state) == 0) {
    return(NULL)
  }
  info <- list(
    conv = if (fit$converged) "full convergence" else "no convergence", iter = fit$reml_iterations
  )
  if (state$by_gcv) {
    return(info)
  }
  info$hess <- state$smoothing$hessian
  if (is.null(info$hess)) {
    order <- searched_count(state) + estimates_scale(state$model)
    info$hess <- .Call(C_defer, state, "hess", c(order, order), NULL)
  }
  info
}
