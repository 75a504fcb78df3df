# Fits saved in format 1. Their list lacks these fields, and their state holds H^-1 and X'WX where
# later ones have the factors. They keep their stored figures, the approximate Hessian among them.
format_1_deferred <- c("rV", "R", "F", "Ve", "Vc", "edf1", "edf2", "db.drho", "hat", "aic")

in_current_format <- function(object) {
  old <- .subset2(object, "gamnum")
  if (!is.environment(old) || old$format != 1L) {
    return(object)
  }
  fields <- unclass(object)
  if (is.null(old$added)) {
    old$added <- added_since_format_1(fields, old)
  }
  fields$gamnum <- NULL
  `oldClass<-`(c(fields, old$added[setdiff(names(old$added), names(fields))]), oldClass(object))
}

# A fit is migrated before it is changed, so a changed copy never reaches the original's state.
`$<-.gamnum_gam` <- function(x, name, value) `[[<-.gamnum_gam`(x, name, value = value) # nolint

`[[<-.gamnum_gam` <- function(x, i, value) {
  `oldClass<-`(`[[<-`(unclass(in_current_format(x)), i, value = value), oldClass(x))
}

`[<-.gamnum_gam` <- function(x, i, value) {
  `oldClass<-`(`[<-`(unclass(in_current_format(x)), i, value = value), oldClass(x))
}

`[.gamnum_gam` <- function(x, ...) unclass(in_current_format(x))[...]

added_since_format_1 <- function(fields, old) {
  information <- old$lower_information + t(old$lower_information)
  diag(information) <- diag(information) / 2
  state <- new_state(
    fields,
    beta = old$beta, prediction_map = old$prediction_map, unpenalized = old$unpenalized,
    covariance_root = t(gram_root(old$inverse)), information_root = gram_root(information),
    model = list(penalties = old$free_penalties, first = old$free_first), theta_count = 0L,
    by_gcv = FALSE
  )
  # The fields that were read before the fit was saved.
  ready <- Filter(Negate(is.null), mget(format_1_deferred, old, ifnotfound = list(NULL)))
  if (is.null(ready$aic)) ready$aic <- gam_aic(fields, old$trials)
  state$rows[c("y", "fitted.values")] <- fields[c("y", "fitted.values")]
  state$format_1_hessian <- fields$outer.info$hess
  c(
    list(gamnum = state, gamnum.format = gam_format, aic = ready$aic),
    costly_fields(state, ready)
  )
}

# A square B with B'B = a, for a matrix of inner products whose columns may be of any scale.
gram_root <- function(a) {
  size <- sqrt(pmax(diag(a), 0))
  size[size == 0] <- 1
  semidefinite_root(a / tcrossprod(size)) * rep(size, each = nrow(a))
}

# Format 1 lacks the fixed penalties that a fit at its sp would need. Column k of d beta / d rho is
# -(H + E)^-1 sp_k S_k beta, where E is the observed information less Fisher's.
format_1_smoothing <- function(state) {
  inverse <- tcrossprod(state$covariance_root)
  slopes <- do.call(cbind, lapply(penalty_roots(state), function(penalty) {
    reach <- tcrossprod(inverse[, penalty$columns, drop = FALSE], penalty$root)
    -reach %*% (penalty$root %*% state$beta[penalty$columns])
  }))
  family <- mgcv::fix.family.link(state$basis$family)
  if (family$link != family$canonical) {
    excess <- excess_weights(family, state$rows)
    total <- 0
    for (rows in row_blocks(state)) {
      x <- rebuild_rows(state, rows)
      total <- total + crossprod(x, x * excess[rows])
    }
    slopes <- solve(diag(nrow(slopes)) + inverse %*% total, slopes, tol = 0)
  }
  list(hessian = state$format_1_hessian, slopes = slopes)
}

excess_weights <- function(family, rows) {
  mu <- rows$fitted.values
  # The variance functions of format 1 are at most quadratic, so this is the derivative.
  step <- abs(mu) + 1
  slope <- (family$variance(mu + step) - family$variance(mu - step)) / (2 * step)
  bend <- slope / family$variance(mu) + family$d2link(mu) * family$mu.eta(rows$linear.predictors)
  ifelse(rows$weights > 0, rows$weights * (rows$y - mu) * bend, 0)
}
