# Where bam() reads its arguments, or reports a fit, otherwise than gam().

# `criterion`, with what the `values` of bam()'s own arguments add to it.
bam_criterion <- function(criterion, values) {
  for (name in intersect(names(values), c(setdiff(tuning_arguments$bam, "cluster"), "nthreads"))) {
    if (!mode(values[[name]]) %in% c("numeric", "logical", "NULL")) {
      decline("argument", backquoted(name), " is not a number")
    }
  }
  criterion$control$nthreads <- max(1, values[["nthreads"]], na.rm = TRUE)
  if ("discrete" %in% names(values) && !isFALSE(values$discrete)) {
    criterion$discrete <- bam_rounding(values, criterion$method)
  }
  criterion
}

# bam()'s `discrete`, as that of fit_gam().
bam_rounding <- function(values, method) {
  if (method != "fREML") decline("argument", "`discrete` needs the method fREML")
  discrete <- values$discrete
  if (is.numeric(discrete) && length(discrete) > 1) discrete <- TRUE
  check_discrete(discrete)
  has_tensors <- any(c("te", "ti", "t2") %in% called_names(values$formula))
  if (has_tensors && (!is.null(values[["sp"]]) || "sp" %in% argument_names(values$formula))) {
    decline("meaning", "`discrete` may reorder the smoothing parameters of a tensor product")
  }
  discrete
}

argument_names <- function(code) {
  if (is.call(code)) c(names(code), unlist(lapply(as.list(code), argument_names)))
}

check_bam_family <- function(family, criterion) {
  if (is_extended(family)) {
    if (criterion$criterion == "GCV") decline("meaning", "bam() uses GCV for an extended family")
  } else if (identical(named_row(family)$family, "negbin") && criterion$scale != 1) {
    decline("meaning", "bam() gives a negative binomial family a scale")
  }
}

fit_as_bam <- function(setup, criterion, call) {
  check_bam_family(setup$family, criterion)
  criterion$control$scale.est <- "pearson"
  fit <- fit_setup(setup, criterion, NULL, call)
  weights <- fit$prior.weights
  name <- fit$family$family[1]
  if (name %in% c("Gamma", "inverse.gaussian")) fit$aic <- family_aic(fit, fit$sig2)
  if (name == "gaussian" && !fit$scale.estimated) {
    fit$aic <- family_aic(fit, fit$deviance / sum(weights))
  }
  # Its null model, and so the deviance that a model explains, has no offset.
  if (!is_extended(fit$family) && any(setup$offset != 0)) {
    setup$offset <- 0
    fit$null.deviance <- null_deviance(setup, row_model(fit))
  }
  fit
}
