# What a routed fit has beside the fields of fit_gam()'s, since it stands for one of mgcv's.

is_routed <- function(object) isTRUE(checked_state(object)[["is_routed"]])

is_additive <- function(family) family$family[1] == "gaussian" && family$link == "identity"

# `fitter` is "gam" or "bam", `criterion` is from routed_criterion(), and `values` has the
# arguments that were given.
as_routed <- function(fit, fitter, criterion, values) {
  state <- checked_state(fit)
  state$is_routed <- TRUE
  fit$control <- read_control(as.list(values[["control"]]))
  if (fitter == "bam") {
    is_discrete <- any(values[["discrete"]] != 0)
    if (is_additive(fit$family) && !is_discrete) state$bam <- bam_recipe(fit, values)
    return(as_bam(fit, criterion))
  }
  if (is.null(fit[["full.sp"]]) && always_has_full_sp()) fit$full.sp <- unname(fit$sp)
  if (is_additive(fit$family) && criterion$criterion == "GCV") {
    fit$mgcv.conv <- list(
      full.rank = length(fit$coefficients), rank = fit$rank, fully.converged = fit$converged,
      iter = c(fit$outer.info$iter, 0L)[1]
    )
  }
  fit
}

# Older releases of mgcv leave it out where it equals `sp`, and gam.vcomp()'s result follows.
always_has_full_sp <- local({
  answer <- NULL
  function() {
    if (is.null(answer)) {
      answer <<- !is.null(mgcv::gam(y ~ 1, data = list(y = c(0, 1, 3)))[["full.sp"]])
    }
    answer
  }
})

as_bam <- function(fit, criterion) {
  if (criterion$method == "fREML") {
    fit$method <- "fREML"
    names(fit$gcv.ubre) <- "fREML"
  }
  fit[c("AR1.rho", "gamma", "df.null")] <- list(0, criterion$gamma, length(fit$y))
  `oldClass<-`(fit, append(oldClass(fit), "bam", 1))
}

# ---- bam.update() ----

# It extends bam()'s private decomposition, under bam()'s own constraints, so it needs a fit by
# bam(). Scripts often reuse the name of their data for the next rows, so that fit is made from what
# the first call saw: its `arguments`, the variables in its `data`, and those `elsewhere`. The ones
# that are `in_frame` are not kept twice.
bam_recipe <- function(fit, values) {
  by_row <- intersect(row_arguments, names(Filter(Negate(is.null), values)))
  columns <- sprintf("(%s)", by_row)
  data <- as.list(values[["data"]])
  data <- data[intersect(all.vars(fit$terms), names(data))]
  data[columns] <- values[by_row]
  values[by_row] <- lapply(columns, as.name)
  find <- function(name) tryCatch(get0(name, environment(values$formula)), error = function(e) NULL)
  others <- setdiff(all.vars(values$formula), names(data))
  elsewhere <- Filter(Negate(is.null), sapply(others, find, simplify = FALSE))
  are_in_frame <- function(variables) {
    vapply(names(variables), function(name) identical(variables[[name]], fit$model[[name]]), NA)
  }
  list(
    arguments = values[setdiff(names(values), c("formula", "family", "data", "cluster"))],
    data = data[!are_in_frame(data)], elsewhere = elsewhere[!are_in_frame(elsewhere)],
    in_frame = names(which(are_in_frame(c(data, elsewhere))))
  )
}

refit_by_bam <- function(fit) {
  recipe <- checked_state(fit)$bam
  frame <- as.list(fit$model)
  formula <- fit$formula
  environment(formula) <- list2env(recipe$elsewhere, parent = environment(formula))
  data <- c(recipe$data, frame[recipe$in_frame])
  env <- list2env(list(.data = data), parent = environment(formula))
  call <- as.call(c(quote(mgcv::bam), formula, data = quote(.data), recipe$arguments))
  refit <- eval(call, env)
  values_of <- function(frame) unname(lapply(frame, as.vector))
  is_same <- identical(names(refit$coefficients), names(fit$coefficients)) &&
    isTRUE(all.equal(values_of(as.list(refit$model)[names(frame)]), values_of(frame)))
  if (!is_same) {
    abort("unsupported", "the fit's frame, or a function that its formula calls, has been changed")
  }
  refit$call <- fit$call
  refit
}

# bam.update() is no generic, and starts by reading `qrx`. If it is the `reader`, it goes on with
# the fit by bam() as its argument. Otherwise it finds no `qrx`, and says that it cannot update.
fit_for_update <- function(fit, reader, reader_frame) {
  if (identical(reader, mgcv::bam.update) && !is.null(checked_state(fit)[["bam"]])) {
    fit <- refit_by_bam(fit)
    assign(names(formals(reader))[1], fit, reader_frame)
  }
  fit
}
