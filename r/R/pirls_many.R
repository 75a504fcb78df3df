# Many responses on one model matrix.

pirls_many <- function(x, y, family = gaussian(), penalties = list(), sp = NULL, first = NULL,
                       weights = NULL, offset = NULL, theta = NULL, tolerance = 1e-10,
                       max_iterations = 200) {
  family <- as_family(family, parent.frame())
  x <- as_double_matrix(x, "x")
  y <- as_double_matrix(y, "y")
  if (nrow(y) != nrow(x)) refuse("`y` has ", nrow(y), " rows but `x` has ", nrow(x))
  model <- new_model(x, family, penalties, first, tolerance, max_iterations)
  model <- c(model, read_each_sp(sp, length(model$penalties), ncol(y)), list(
    y = y,
    weights = shared_or_each(weights, "weights", y),
    offset = shared_or_each(offset, "offset", y)
  ))
  check_sp_order(if (is.matrix(sp)) rownames(sp) else names(sp), model$penalties)
  if (!is.null(theta)) {
    if (!model$has_theta) refuse("the ", family$family, " family has no `theta`")
    model$each_theta <- t(as_double_vector(theta, "theta", ncol(y)))
  }

  fits <- .Call(C_fit, "pirls_many", x, model)
  warn_of_fits(fits, ncol(x))
  fits$message <- NULL
  fits$converged <- fits$status == "ok"
  for (name in names(fits)) {
    if (anyNA(fits[[name]])) fits[[name]][is.na(fits[[name]])] <- NA
    if (!is.matrix(fits[[name]])) {
      names(fits[[name]]) <- colnames(y)
    } else if (!is.null(colnames(x)) || !is.null(colnames(y))) {
      dimnames(fits[[name]]) <- list(colnames(x), colnames(y))
    }
  }
  c(fits, list(family = family))
}

read_each_sp <- function(sp, penalties, responses) {
  each <- is.matrix(sp)
  if (each && (nrow(sp) != penalties || ncol(sp) != responses)) {
    refuse("a matrix `sp` must be ", penalties, " x ", responses, ", not ", shape_of(sp))
  }
  values <- read_sp(sp, if (each) length(sp) else penalties)
  if (anyNA(values)) {
    abort("unsupported", "pirls_many() does not choose smoothing parameters by REML: give `sp`")
  }
  if (each) list(sp = rep(1, penalties), each_sp = array(values, dim(sp))) else list(sp = values)
}

shared_or_each <- function(values, name, y) {
  if (NCOL(values) == 1L || is.null(values)) return(as_double_vector(values, name, nrow(y)))
  values <- as_double_matrix(values, name)
  if (any(dim(values) != dim(y))) {
    refuse("a matrix `", name, "` must be ", shape_of(y), " like `y`, not ", shape_of(values))
  }
  values
}

warn_of_fits <- function(fits, p) {
  warn_of <- function(class, affected, what) {
    items <- which(affected)
    if (length(items)) {
      warn(class, paste(length(items), "of", length(affected), "responses", what), items = items)
    }
  }
  fitted <- !is.na(fits$deviance)
  warn_of("failed_responses", fits$status != "ok", paste0("failed, first ", fits$message))
  warn_of("rank_deficient", fitted & fits$rank < p, "have columns that others determine")
  warn_of("separation", fits$saturated > 0L, "have fitted means at the edge of their range")
}
