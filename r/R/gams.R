# One GAM for each of many responses, on one set-up.

# nolint start: object_name_linter. The names are gam()'s, and Y is a matrix.
fit_gams <- function(formula, Y, family = gaussian(), data = list(), weights = NULL, offset = NULL,
                     sp = NULL, ..., transposed = FALSE, covariances = TRUE, subset = NULL,
                     na.action, knots = NULL, select = FALSE, paraPen = NULL,
                     drop.unused.levels = TRUE, drop.intercept = NULL, method = "REML",
                     discrete = FALSE, gamma = 1, scale = 0, min.sp = NULL, H = NULL,
                     control = list()) {
  # nolint end
  call <- match.call()
  env <- parent.frame()
  refuse_arguments(match.call(expand.dots = FALSE)$..., "fit_gams()")
  if (missing(formula) || missing(Y)) refuse("fit_gams() needs `formula` and `Y`")
  criterion <- read_criterion(method, gamma, scale, control)
  check_gam_sp(sp)
  check_discrete(discrete)
  check_flag(transposed, "transposed")
  check_flag(covariances, "covariances")
  saved_options <- use_threads(criterion$control)
  on.exit(options(saved_options))

  given <- as.list(call)[names(call) %in% setdiff(setup_arguments, "data")]
  given$formula <- as_gams_formula(formula, env)
  given$family <- as_family(family, env)
  data <- if (!missing(data)) as_model_data(data)
  responses <- read_responses(Y, transposed)
  responses$own <- own_arguments(given, data, responses)
  given[names(responses$own)] <- NULL
  rows <- c(data_rows(given, data, env), oriented(responses, dim(responses$y)))[1]
  setup <- numbered_setup(given, data, rows, env, criterion, discrete)
  check_response_rows(responses, rows, setup$n)
  check_response_order(responses, data)
  if (setup$n != rows || any(setup$y != seq_len(rows))) responses$rows <- as.integer(setup$y)

  if (length(setup$offset) > setup$n) refuse("a matrix of offsets goes in the argument `offset`")
  refuse_integer64(setup$mf)
  setup <- fix_parameters(with_fixed_penalties(setup, min.sp, H), sp, count_fixed = TRUE)
  state <- list(
    format = gam_format, setup = shared_setup(setup), responses = responses, criterion = criterion
  )
  new_gams(state, fit_responses(state, covariances || !is.null(setup[["P"]])), covariances, call)
}

as_gams_formula <- function(formula, env) {
  if (is_string(formula)) formula <- stats::as.formula(formula, env)
  is_one_sided <- inherits(formula, "formula") && length(formula) == 2
  if (is_one_sided) formula[2:3] <- c(quote(y), formula[[2]])
  as_gam_formula(formula, env)
}

# Such as the DataFrame that describes the cells of a Bioconductor experiment.
as_model_data <- function(data) {
  if (is.null(data) || is.list(data)) data else as.data.frame(data)
}

# Of unpenalized columns that determine each other, the last become zeros. Every response then drops
# those, as fit_gam() does.
without_aliases <- function(setup) {
  unpenalized <- unpenalized_columns(setup)
  columns <- design_columns(setup$X, unpenalized)[setup$w != 0, , drop = FALSE]
  found <- if (length(columns) > 0 && all(is.finite(columns))) qr(columns, tol = 1e-10)
  aliased <- unpenalized[found$pivot[seq_along(found$pivot) > found$rank]]
  if (length(aliased) > 0) {
    setup$X <- design_columns(setup$X, seq_len(ncol(setup$X)))
    setup$X[, aliased] <- 0
  }
  setup
}

# The set-up as the result keeps it, with none of the caller's variables.
shared_setup <- function(setup) {
  if (!is_compact(setup$X)) setup$X <- as_double_matrix(setup$X, "X")
  home <- formula_functions(setup$terms)
  setup$cl <- attr(setup$pred.formula, "full") <- NULL
  formulas <- c("formula", "terms", "pterms", "pred.formula", "smooth")
  setup[formulas] <- detached(setup[formulas], home)
  attr(setup$mf, "terms") <- detached(attr(setup$mf, "terms"), home)
  without_aliases(setup)
}

# ---- The fits ----

# The library's arrays, and the `model` that the responses share.
fit_responses <- function(state, wants_covariances) {
  setup <- state$setup
  if (is_custom(library_family(setup$family))) {
    return(fit_one_by_one(state))
  }
  setup$y <- rep(0.5, setup$n)
  model <- setup_model(setup, state$criterion)
  model$y <- NULL
  asked <- model
  asked[c("weights", "offset")] <- weights_and_offset(setup, state$responses)
  asked$quiet_seconds <- quiet_seconds(state$criterion)
  asked$responses <- library_responses(state$responses)
  asked$wants_covariances <- wants_covariances
  if (model$family == "beta") asked$responses <- within_beta_range(asked$responses, model)
  check_shared_weights(setup)
  fits <- naming_rows(.Call(C_fit, "reml_many", setup$X, asked), setup$mf)
  warn_of_sampled_fractions(state, model, which(fits$status == "ok"))
  c(fits, list(model = model))
}

check_shared_weights <- function(setup) {
  if (any(setup$w < 0, na.rm = TRUE)) refuse("`weights` must not be negative")
}

# The matrix is copied only if some value must move.
within_beta_range <- function(responses, model) {
  if (!is.null(responses$starts)) refuse("betar() takes no sparse `Y`: it has no responses of zero")
  ends <- c(min(responses$entries, 0.5, na.rm = TRUE), max(responses$entries, 0.5, na.rm = TRUE))
  if (any(suppressWarnings(beta_response(ends, model)) != ends)) {
    responses$entries <- beta_response(as.double(responses$entries), model)
  }
  responses
}

# Counts that were normalized show it in almost every response, so a few are enough to look at.
warn_of_sampled_fractions <- function(state, model, fitted) {
  if (!model$has_counts || length(fitted) == 0) {
    return()
  }
  sampled <- unique(fitted[round(seq(1, length(fitted), length.out = 10))])
  y <- response_block(state$responses$y, state$responses$transposed, state$responses$rows, sampled)
  y <- if (state$responses$transposed) t(as.matrix(y)) else as.matrix(y)
  weights <- weights_and_offset(state$setup, state$responses, sampled)$weights
  model[c("y", "weights")] <- list(replace(as.double(y), is.na(y), 0), as.vector(weights))
  warn_of_fractions(model, model$y)
}

# A custom family's functions are R's, and hold their response.
fit_one_by_one <- function(state) {
  count <- oriented(state$responses, dim(state$responses$y))[2]
  model <- NULL
  fits <- lapply(seq_len(count), function(j) {
    setup <- response_setup(state$setup, state$responses, j)
    tryCatch(error = identity, {
      own <- setup_model(setup, state$criterion)
      fit <- fit_by_reml(setup$X, replace(own, "may_factor", FALSE))
      model <<- own
      own <- with_thetas(own, fit$thetas)
      report <- family_report(fitted_family(setup$family, own), own, setup, fit$eta)
      fit$deviance <- c(report[["deviance"]], fit$deviance)[1]
      fit$information <- crossprod(fit$information_root)
      fit[c("eta", "covariance_root", "information_root")] <- NULL
      c(fit, rows_in_use = sum(own$weights > 0))
    })
  })
  if (is.null(model)) stop(fits[[1]])
  c(stacked_fits(fits), list(model = model))
}

single_status <- function(fit) {
  if (inherits(fit, "gamnum_error")) {
    sub("^gamnum_", "", class(fit)[1])
  } else if (inherits(fit, "error")) {
    "callback_failed"
  } else {
    if (fit$converged) "ok" else "not_converged"
  }
}

# Single fits or their errors, laid out as the library lays out many.
stacked_fits <- function(fits) {
  fitted <- !vapply(fits, inherits, NA, "error")
  stacked <- function(name, lacking = NA_real_) {
    like <- fits[[which(fitted)[1]]][[name]]
    values <- array(lacking, c(if (is.matrix(like)) dim(like) else length(like), length(fits)))
    values[rep(fitted, each = length(like))] <- unlist(lapply(fits[fitted], `[[`, name))
    values
  }
  of_each <- function(names, ...) lapply(sapply(names, stacked, ..., simplify = FALSE), c)
  status <- vapply(fits, single_status, "")
  first <- c(which(status != "ok"), 1)[1]
  c(
    sapply(c("se", "sp", "thetas", "coefficient_edf", "covariance", "information"), stacked,
      simplify = FALSE
    ),
    of_each(c("edf", "deviance", "scale", "reml", "reml_scale", "fletcher_scale")),
    of_each(c("rank", "saturated", "rows_in_use"), 0L),
    list(
      coefficients = stacked("beta"), status = status, careful = rep(TRUE, length(fits)),
      message = paste0("response ", first, " of ", length(fits), ": ", fits[[first]]$message)
    )
  )
}

# ---- The result ----

reported_thetas <- function(model, family, thetas) {
  if (is_custom(model) && nrow(thetas) > 0) {
    family <- unshared_family(family)
    thetas <- do.call(cbind, lapply(seq_len(ncol(thetas)), function(j) {
      family$putTheta(thetas[, j])
      family$getTheta(TRUE)
    }))
  }
  count <- nrow(thetas)
  `rownames<-`(thetas, if (count == 1) "theta" else sprintf("theta%d", seq_len(count)))
}

# t2() is fitted in one basis and reported in another.
reported_errors <- function(fits, map, scale) {
  if (!is.null(map)) {
    return(t(sqrt(scale * t(each_variance(map, fits$covariance)))))
  }
  ratio <- ifelse(fits$scale > 0, scale / fits$scale, scale)
  fits$se * rep(sqrt(ratio), each = nrow(fits$se))
}

new_gams <- function(state, fits, covariances, call) {
  setup <- state$setup
  model <- fits$model
  labels <- response_names(state$responses)
  by_response <- function(values, rows = rownames(values)) {
    if (anyNA(values)) values[is.na(values)] <- NA
    if (is.matrix(values)) `dimnames<-`(values, list(rows, labels)) else `names<-`(values, labels)
  }
  has_fit <- !is.na(fits$deviance)
  scale <- ifelse(has_fit, reported_scale(model, fits, fits$rows_in_use), NA_real_)
  state$model <- model[setdiff(names(model), c("y", "weights", "offset", "start_eta", "trials"))]
  state$arrays <- list(
    beta = fits$coefficients, sp = fits$sp, thetas = fits$thetas, edf = fits$edf, scale = scale,
    rows = fits$rows_in_use, saturated = fits$saturated,
    covariance = if (covariances) fits$covariance, information = if (covariances) fits$information
  )
  map <- setup[["P"]]
  object <- list(
    coefficients = by_response(in_prediction_basis(fits$coefficients, map), setup$term.names),
    se = by_response(reported_errors(fits, map, scale), setup$term.names),
    edf = by_response(fits$coefficient_edf, setup$term.names),
    sp = by_response(fits$sp[is.na(model$sp), , drop = FALSE], names(setup$sp)),
    theta = by_response(reported_thetas(model, setup$family, fits$thetas)),
    score = by_response(fits$reml), scale = by_response(scale),
    deviance = by_response(fits$deviance), n = by_response(fits$rows_in_use),
    rank = by_response(fits$rank), saturated = by_response(fits$saturated),
    status = by_response(fits$status), careful = by_response(fits$careful),
    family = setup$family, formula = setup$formula, method = criterion_name(model),
    call = as.call(detached(as.list(call), globalenv())), gamnum = state
  )
  if (object$method == "GCV" && !estimates_scale(model)) object$method <- "UBRE"
  warn_of_fits(fits, ncol(setup$X))
  structure(object, class = "gamnum_gams")
}
