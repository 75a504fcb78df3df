# Predictions. mgcv lays them out and takes standard errors from Vp. Where x' Vp x would lose
# digits, they are |x' B| for a root B of Vp instead.

# The fit's state if its Vp needs that care, and is not one that the user put there.
ill_conditioned_state <- function(object) {
  state <- checked_state(object)
  if (is_ill_conditioned(state) && has_own_covariance(object, state)) state
}

# A function that gives a root of the covariance of some coefficients, and then of the sum of all
# with the weights `means`.
band_roots <- function(state, unconditional) {
  if (!is_factored(state)) {
    root <- if (unconditional) unconditional_root(state) else posterior_root(state)
    return(function(columns, means = NULL) {
      rbind(root[columns, , drop = FALSE], if (!is.null(means)) means %*% root)
    })
  }
  function(columns, means = NULL) {
    joint <- factored_block(state, columns, if (unconditional) "Vc" else "Vp")
    if (!is.null(means)) {
      spread <- covariance_times(state, means, unconditional)
      joint <- rbind(cbind(joint, spread[columns]), c(spread[columns], sum(means * spread)))
    }
    if (length(joint) == 0) joint else t(gram_root(joint))
  }
}

smooth_columns <- function(smooth) smooth$first.para:smooth$last.para

# With `mean_kind` 1, the standard errors of a centred smooth include the mean of all other terms,
# and with 2 that of the parametric ones (Marra and Wood 2012). These are their columns' weights.
other_means <- function(smooth, object, mean_kind) {
  if (mean_kind == 0 || !isTRUE(attr(smooth, "nCons") > 0)) {
    return(NULL)
  }
  means <- as.vector(object$cmX) / c(smooth[["meanL1"]], 1)[1]
  replace(means, if (mean_kind == 2) seq_along(means) > object$nsdf else smooth_columns(smooth), 0)
}

# The standard errors of a smooth with basis x.
smooth_errors <- function(x, smooth, object, root_of, mean_kind) {
  means <- other_means(smooth, object, mean_kind)
  if (!is.null(means)) x <- cbind(x, 1)
  sqrt(root_variances(x, root_of(smooth_columns(smooth), means)))
}

term_errors <- function(x, labels, object, root_of, mean_kind) {
  smooths <- smooth_labels(object)
  vapply(labels, FUN.VALUE = numeric(nrow(x)), function(label) {
    if (label %in% smooths) {
      smooth <- object$smooth[[match(label, smooths)]]
      smooth_errors(x[, smooth_columns(smooth), drop = FALSE], smooth, object, root_of, mean_kind)
    } else {
      columns <- which(object$assign == match(label, attr(object$pterms, "term.labels")))
      sqrt(root_variances(x[, columns, drop = FALSE], root_of(columns)))
    }
  })
}

take_rows <- function(data, rows) {
  if (is.data.frame(data)) {
    return(data[rows, , drop = FALSE])
  }
  count <- max(vapply(data, NROW, 0))
  lapply(data, function(x) {
    if (NROW(x) < count) x else if (is.matrix(x)) x[rows, , drop = FALSE] else x[rows]
  })
}

has_prediction <- function(fit) !is.na(as.matrix(fit)[, 1])

# The data in blocks. A block of nothing but missing values would be an error, so those go first.
prediction_blocks <- function(object, newdata, predict_rows, size) {
  if (is.null(newdata)) {
    blocks <- in_blocks(seq_len(nrow(object$model)), size)
    return(lapply(blocks, function(rows) frame_rows(object, rows)))
  }
  if (!is.list(newdata) || max(0, vapply(newdata, NROW, 0)) <= size) {
    return(list(newdata))
  }
  lapply(in_blocks(which(has_prediction(predict_rows(newdata, "link"))), size), function(rows) {
    take_rows(newdata, rows)
  })
}

# nolint start: object_name_linter. The names are mgcv's.
predict.gamnum_gam <- function(object, newdata, type = "link", se.fit = FALSE, terms = NULL,
                               exclude = NULL, block.size = NULL, newdata.guaranteed = FALSE,
                               na.action = stats::na.pass, unconditional = FALSE,
                               iterms.type = NULL, ...) {
  # nolint end
  has_newdata <- !missing(newdata)
  if (has_newdata) {
    newdata <- without_integer64(newdata, all.vars(object$pred.formula))
    for (name in local_covariates(object, newdata)) {
      newdata[[name]] <- eval(str2lang(name), newdata, environment(object$terms))
      object$pred.formula[[2]] <- call("+", object$pred.formula[[2]], as.name(name))
    }
  }
  data <- if (has_newdata) newdata
  if (!is_string(type) || !type %in% c("link", "response", "terms", "iterms", "lpmatrix")) {
    warn("unknown_type", "unknown `type`, taken as \"terms\"")
    type <- "terms"
  }
  result <- compact_prediction(object, data, mget(c(
    "type", "se.fit", "terms", "exclude", "newdata.guaranteed", "na.action", "unconditional",
    "iterms.type"
  )))
  if (!is.null(result)) return(on_scale(result, type, object))
  state <- if (se.fit && type != "lpmatrix") ill_conditioned_state(in_current_format(object))
  if (!is.null(state)) {
    root_of <- band_roots(state, unconditional)
    object$Vp <- object$Vc <- 0 * object$Vp
  }
  predict_rows <- function(data, type, ...) {
    mgcv::predict.gam(
      object, data, type,
      terms = terms, exclude = exclude, newdata.guaranteed = newdata.guaranteed, ...
    )
  }
  result <- predict_rows(
    newdata, sub("^response$", "link", type),
    se.fit = se.fit, block.size = block.size, na.action = na.action,
    unconditional = unconditional, iterms.type = iterms.type, ...
  )
  if (!is.null(state)) {
    mean_kind <- (type == "iterms") * max(1, iterms.type)
    result$se.fit <- prediction_errors(result$fit, object, root_of, mean_kind, data, predict_rows)
  }
  on_scale(result, type, object)
}

# Standard errors in the layout of `fit`, from one block of the model matrix at a time.
prediction_errors <- function(fit, object, root_of, mean_kind, newdata, predict_rows) {
  if (length(fit) == 0) {
    return(fit)
  }
  blocks <- prediction_blocks(object, newdata, predict_rows, 5000)
  errors <- do.call(rbind, lapply(blocks, function(block) {
    x <- predict_rows(block, "lpmatrix")
    x <- x[has_prediction(x %*% object$coefficients), , drop = FALSE]
    matrix(nrow = nrow(x), ncol = NCOL(fit), if (is.matrix(fit)) {
      term_errors(x, colnames(fit), object, root_of, mean_kind)
    } else {
      sqrt(root_variances(x, root_of(seq_len(ncol(x)))))
    })
  }))
  fit[rep(has_prediction(fit), NCOL(fit))] <- errors
  `attr<-`(fit, "constant", NULL)
}

on_scale <- function(result, type, object) {
  if (type != "response") {
    return(result)
  }
  if (is.function(object$family[["predict"]])) {
    return(family_predictions(object$family, result))
  }
  model <- fitted_model(object$family)
  if (!is.list(result)) {
    result[] <- means_at(model, result)
    return(result)
  }
  result$se.fit[] <- result$se.fit * abs(mean_slopes(model, result$fit))
  result$fit[] <- means_at(model, result$fit)
  result
}
