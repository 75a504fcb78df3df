# The layout of a fit's `gamnum` field. A release that changes it must still read the earlier ones.
gam_format <- 1L

# Gives a fit the fields of ?mgcv::gamObject. Nothing here takes more than O(n + p^2) for a term:
# the dear fields are in gam_deferred.R.
new_gam <- function(setup, penalties, fit, call) {
  object <- c(
    model_fields(setup),
    row_fields(setup, fit),
    coefficient_fields(setup, fit),
    smoothing_fields(setup, penalties, fit),
    likelihood_fields(setup, fit),
    list(
      call = call, iter = fit$iterations, converged = fit$converged, boundary = FALSE,
      gamnum = deferred_state(setup, penalties, fit)
    )
  )
  object$Vp <- in_prediction_basis(fit$covariance * object$sig2, setup[["P"]])
  object$outer.info <- outer_info(setup, penalties, fit)
  structure(Filter(Negate(is.null), object), class = c("gamnum_gam", "gam", "glm", "lm"))
}

# A formula's environment would take X, or the caller's variables, into every saved fit. Some
# smooths hold formulas too.
detached <- function(part) {
  if (inherits(part, "formula")) {
    environment(part) <- globalenv()
  } else if (is.list(part) && !is.data.frame(part)) {
    nested <- vapply(part, function(item) is.list(item) || inherits(item, "formula"), NA)
    part[nested] <- lapply(part[nested], detached)
  }
  part
}

model_fields <- function(setup) {
  frame <- setup$mf
  attr(frame, "terms") <- detached(attr(frame, "terms"))
  predictors <- detached(setup$pred.formula)
  attr(predictors, "full") <- detached(stats::reformulate(paste0("`", all.vars(setup$terms), "`")))
  c(
    setup[intersect(names(setup), c(
      "family", "nsdf", "assign", "contrasts", "xlevels", "cmX", "var.summary", "min.edf", "offset"
    ))],
    detached(setup[c("formula", "terms", "pterms", "smooth")]),
    list(
      model = frame, pred.formula = predictors, na.action = attr(frame, "na.action"),
      paraPen = setup$pP
    )
  )
}

row_fields <- function(setup, fit) {
  y <- as.vector(fit$y)
  eta <- as.vector(fit$linear.predictors)
  mu <- as.vector(fit$fitted.values)
  prior <- as.vector(fit$prior.weights)
  # gam()'s working residuals are those of Newton's method.
  ratio <- observed_ratio(setup$family, y, eta, mu)
  ratio[ratio == 0] <- .Machine$double.eps
  list(
    y = y, linear.predictors = eta, fitted.values = mu, prior.weights = prior,
    residuals = (y - mu) / (setup$family$mu.eta(eta) * ratio),
    weights = fisher_weights(setup$family, prior, eta, mu)
  )
}

# t2() terms are fitted under one constraint and predicted under another. mgcv's P maps the
# coefficients from the first to the second, and is NULL for other models.
in_prediction_basis <- function(covariance, map) {
  if (is.null(map)) covariance else map %*% tcrossprod(covariance, map)
}

coefficient_fields <- function(setup, fit) {
  beta <- if (is.null(setup[["P"]])) fit$coefficients else setup[["P"]] %*% fit$coefficients
  list(
    coefficients = stats::setNames(as.vector(beta), setup$term.names),
    edf = stats::setNames(as.vector(fit$coefficient_edf), setup$term.names),
    rank = fit$rank,
    df.residual = setup$n - fit$edf
  )
}

smoothing_fields <- function(setup, penalties, fit) {
  sp <- stats::setNames(as.numeric(fit$sp[penalties$free]), names(setup$sp))
  list(
    sp = sp,
    full.sp = if (!is.null(setup[["L"]])) exp(setup$lsp0 + drop(setup[["L"]] %*% log(sp))),
    method = "REML",
    optimizer = c("outer", "gamnum"),
    gcv.ubre = c(REML = fit$reml + trials_constant(setup, fit))
  )
}
