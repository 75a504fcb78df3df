# The arguments of fit_gam() that go to mgcv's set-up as the caller wrote them.
setup_arguments <- c(
  "formula", "family", "data", "weights", "offset", "subset", "na.action", "knots", "select",
  "paraPen", "drop.unused.levels", "drop.intercept"
)

# nolint start: object_name_linter. The names are gam()'s.
fit_gam <- function(formula, family = gaussian(), data = list(), weights = NULL, offset = NULL,
                    sp = NULL, ..., subset = NULL, na.action, knots = NULL, select = FALSE,
                    paraPen = NULL, drop.unused.levels = TRUE, drop.intercept = NULL,
                    method = "REML", G = NULL, discrete = FALSE, gamma = 1, scale = 0,
                    min.sp = NULL, H = NULL, control = list(), in.out = NULL, fit = TRUE) {
  # nolint end
  call <- match.call()
  refuse_arguments(match.call(expand.dots = FALSE)$...)
  criterion <- read_criterion(method, gamma, scale, control)
  check_flag(fit, "fit")
  if (!fit) {
    return(setup_alone(call, parent.frame()))
  }
  saved_options <- use_threads(criterion$control)
  on.exit(options(saved_options))
  check_gam_sp(sp)
  check_discrete(discrete)
  given <- as.list(call)[names(call) %in% setup_arguments]
  if (is.null(G)) {
    if (missing(formula)) {
      refuse("fit_gam() needs `formula` or `G`")
    }
    given$formula <- as_gam_formula(formula, parent.frame())
    given$family <- as_family(family, parent.frame())
    setup <- formula_setup(given, if (!missing(data)) data, parent.frame(), criterion, discrete)
    setup <- with_fixed_penalties(setup, min.sp, H)
  } else {
    setup <- checked_setup(G, names(call))
  }
  refuse_integer64(setup$mf)
  setup <- fix_parameters(setup, sp, count_fixed = is.null(G))
  object <- fit_setup(setup, criterion, starting_sp(in.out, setup), call)
  if (criterion$control$keepData) object$data <- data
  object
}

# `given` has the set-up's arguments, as the caller wrote them in `env`, but for a checked formula
# and family. `data` is NULL if it was left out.
formula_setup <- function(given, data, env, criterion, discrete) {
  variables <- unique(unlist(lapply(given[c("formula", "weights", "offset")], all.vars)))
  caller <- new.env(parent = env)
  if (!is.null(data)) {
    caller$.data <- without_integer64(data, variables)
    given$data <- quote(.data)
  }
  given$formula <- formula_without_integer64(given$formula, setdiff(variables, names(data)))
  given$control <- setup_control(criterion$control)
  gam_setup(given, caller, discrete)
}

quiet_seconds <- function(criterion) {
  if (criterion$control$trace) 0 else if (interactive()) 2 else Inf
}

fit_setup <- function(setup, criterion, start, call) {
  if (!is_compact(setup$X)) setup$X <- as_double_matrix(setup$X, "X")
  model <- naming_rows(setup_model(setup, criterion), setup$mf)
  fit <- naming_rows(fit_by_reml(setup$X, c(model, start), quiet_seconds(criterion)), setup$mf)
  model <- with_thetas(model, fit$thetas)
  fit <- drop_last_aliases(setup, model, fit)
  warn_of_fractions(model, setup$y)
  warn_of_fit(fit, setup$term.names)
  new_gam(setup, model, fit, call)
}

# For `fit = FALSE`: mgcv's own dense set-up, which both fit_gam() and gam() take as `G`.
setup_alone <- function(call, caller) {
  unusable <- intersect(names(call), c("G", "discrete"))
  if (length(unusable) > 0) {
    abort("unsupported", paste("`fit = FALSE` does not go with", backquoted(unusable)))
  }
  if (!is.null(call$formula)) call$formula <- as_gam_formula(eval(call$formula, caller), caller)
  if (!is.null(call$family)) call$family <- as_family(eval(call$family, caller), caller)
  sp <- eval(call[["sp"]], caller)
  check_gam_sp(sp)
  if (anyNA(sp)) call$sp <- as.double(replace(sp, is.na(sp), -1))
  call[[1]] <- quote(mgcv::gam)
  eval(call, caller)
}

# The model's field for the start that `in.out` gives, with or without the fixed parameters.
starting_sp <- function(given, setup) {
  if (is.null(given)) {
    return(NULL)
  }
  sp <- if (is.list(given)) given[["sp"]]
  free <- unlist(term_parameters(setup)) < 0
  if (length(sp) == length(free)) sp <- sp[free]
  if (!is.numeric(sp) || length(sp) != length(setup$sp) || !all(is.finite(sp) & sp > 0)) {
    refuse("`in.out$sp` must have a positive value for each smoothing parameter")
  }
  list(chosen_sp = as.double(sp))
}

# The library's model for a set-up, as pirls() would make it.
setup_model <- function(setup, criterion = read_criterion()) {
  penalties <- gam_penalties(setup)
  limits <- formals(pirls)
  n <- nrow(setup$X)
  model <- new_model(
    setup$X, setup$family, lapply(penalties$matrices, penalty_block), penalties$first,
    limits$tolerance, limits$max_iterations
  )
  repeated <- vapply(penalties$matrices, is_repeated, NA)
  model$penalties[repeated] <- penalties$matrices[repeated]
  weights <- if (is.null(setup[["w"]])) rep(1, n) else as_double_vector(setup$w, "weights", n)
  c(with_criterion(with_response(model, setup$y, weights, n), criterion), list(
    may_factor = is.null(setup[["H"]]),
    sp = read_sp(penalties$sp, length(model$penalties)), ranks = penalties$ranks,
    offset = as_double_vector(setup$offset, "offset", n)
  ))
}

# Unlike pirls(), this gives the score at fixed parameters too. After `quiet_seconds`, it shows its
# progress on one line of the console.
fit_by_reml <- function(x, model, quiet_seconds = Inf) {
  model$wants_factored <- ncol(x) > report_limits$whole && model$may_factor
  .Call(C_fit, "reml", x, c(model, wants_roots = TRUE, quiet_seconds = quiet_seconds))
}

naming_rows <- function(code, frame) {
  withCallingHandlers(code, gamnum_error = function(error) name_row(error, frame))
}

# The library counts the rows that `subset` and `na.action` have left.
name_row <- function(error, frame) {
  if (!is.null(error[["row"]]) && isTRUE(error$operand %in% c("X", "y", "weights", "offset"))) {
    error$row_name <- rownames(frame)[error$row]
    if (!identical(error$row_name, as.character(error$row))) {
      error$message <- sprintf(
        "%s (row %d of the fit is row \"%s\" of the data)", error$message, error$row, error$row_name
      )
    }
    stop(error)
  }
}

# Proportions without their trials, or rates without their exposure, give wrong standard errors.
warn_of_fractions <- function(model, response) {
  if (!model$has_counts || !is.double(response) && !model$has_trials) return()
  counts <- if (model$has_trials && NCOL(response) == 1) model$y * model$weights else response
  if (max(abs(counts - floor(counts + 0.5))) > 1e-3) {
    warn("not_integer", paste0(
      "the ", model$family, " counts are not whole numbers",
      if (model$has_trials) ": a proportion needs its trials as `weights`"
    ))
  }
}

backquoted <- function(names) paste0("`", names, "`", collapse = ", ")

with_routing_hint <- function(refusal) paste0(refusal, "; ?routed_gam sends such a model to mgcv")

refuse_arguments <- function(arguments, taker = "fit_gam()") {
  if (length(arguments) == 0) {
    return(invisible())
  }
  labels <- names(arguments)
  if (is.null(labels) || !all(nzchar(labels))) {
    refuse("the arguments of ", taker, " after `sp` must be named")
  }
  abort("unsupported", with_routing_hint(paste(taker, "does not support", backquoted(labels))))
}

check_gam_sp <- function(sp) {
  if (!is.null(sp) && !(is.numeric(sp) || is.logical(sp) && all(is.na(sp)))) {
    refuse("`sp` must be numeric")
  }
  if (any(is.nan(sp) | is.infinite(sp))) {
    abort("not_finite", "`sp` must be finite, or NA for a parameter that is to be chosen")
  }
}

check_discrete <- function(discrete) {
  is_count <- length(discrete) == 1 && are_whole(discrete, 4)
  if (!isTRUE(discrete) && !isFALSE(discrete) && !is_count) {
    refuse("`discrete` must be TRUE, FALSE, or a whole number of bins from 4")
  }
}

as_gam_formula <- function(formula, env) {
  if (is.character(formula) && length(formula) == 1) {
    formula <- stats::as.formula(formula, env)
  }
  if (is.list(formula) && length(formula) > 0 && inherits(formula[[1]], "formula")) {
    abort("unsupported", with_routing_hint("fit_gam() does not support a list of formulas"))
  }
  if (!inherits(formula, "formula") || length(formula) != 3) {
    refuse("`formula` must be a formula with a response")
  }
  formula
}

# `given` names the arguments of fit_gam().
checked_setup <- function(setup, given) {
  if (!inherits(setup, "gam.prefit")) {
    refuse("`G` must come from mgcv::gam(fit = FALSE)")
  }
  in_setup <- c(setup_arguments, "min.sp", "H")
  if (any(given %in% in_setup)) {
    refuse("`G` is already set up: leave out ", backquoted(intersect(given, in_setup)))
  }
  # A set-up keeps the others in its call alone, so they would go unnoticed.
  asked <- as.list(setup$cl)[-1]
  if (!is.character(asked$method) || asked$method == "REML") asked$method <- NULL
  refuse_arguments(asked[!names(asked) %in% setdiff(names(formals(fit_gam)), "discrete")])
  lost <- setdiff(intersect(names(asked), c("method", "gamma", "scale")), given)
  if (length(lost) > 0) {
    shown <- toString(paste0("`", lost, "` = ", vapply(asked[lost], deparse1, "")))
    abort("unsupported", paste0("a set-up does not keep ", shown, ": give that to fit_gam()"))
  }
  # Its H has the lower bounds in it.
  setup <- with_fixed_penalties(setup, NULL, setup[["H"]])
  as_gam_formula(setup$formula)
  setup$family <- as_family(setup$family)
  setup
}
