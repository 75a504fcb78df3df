# The arguments of fit_gam() that go to mgcv's set-up as the caller wrote them.
setup_arguments <- c(
  "formula", "family", "data", "weights", "offset", "subset", "na.action", "knots", "select",
  "paraPen", "drop.unused.levels", "drop.intercept"
)

# nolint start: object_name_linter. The names are gam()'s.
fit_gam <- function(formula, family = gaussian(), data = list(), weights = NULL, offset = NULL,
                    sp = NULL, ..., subset = NULL, na.action, knots = NULL, select = FALSE,
                    paraPen = NULL, drop.unused.levels = TRUE, drop.intercept = NULL,
                    method = "REML", G = NULL, discrete = FALSE) {
  # nolint end
  call <- match.call()
  refuse_arguments(match.call(expand.dots = FALSE)$...)
  refuse_method(method)
  check_gam_sp(sp)
  check_discrete(discrete)
  given <- as.list(call)[names(call) %in% setup_arguments]
  if (is.null(G)) {
    if (missing(formula)) {
      refuse("fit_gam() needs `formula` or `G`")
    }
    given$formula <- as_gam_formula(formula, parent.frame())
    given$family <- as_family(family, parent.frame())
    variables <- unique(unlist(lapply(given[c("formula", "weights", "offset")], all.vars)))
    caller <- new.env(parent = parent.frame())
    if (!missing(data)) {
      caller$.data <- without_integer64(data, variables)
      given$data <- quote(.data)
    }
    given$formula <- formula_without_integer64(given$formula, setdiff(variables, names(data)))
    setup <- gam_setup(given, caller, discrete)
  } else {
    setup <- checked_setup(G, names(given))
  }
  refuse_integer64(setup$mf)
  setup <- fix_parameters(setup, sp, count_fixed = is.null(G))
  if (!is_compact(setup$X)) setup$X <- as_double_matrix(setup$X, "X")
  model <- naming_rows(setup_model(setup), setup$mf)
  fit <- naming_rows(fit_by_reml(setup$X, model), setup$mf)
  fit <- drop_last_aliases(setup, model, fit)
  warn_of_fractions(model, setup$y)
  warn_of_fit(fit, setup$term.names)
  new_gam(setup, model, fit, call)
}

# The library's model for a set-up, as pirls() would make it.
setup_model <- function(setup) {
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
  c(model, lapply(read_response(setup$y, weights, model, n), as.vector), list(
    sp = read_sp(penalties$sp, length(model$penalties)), ranks = penalties$ranks,
    offset = as_double_vector(setup$offset, "offset", n)
  ))
}

# Unlike pirls(), this gives the score at fixed parameters too. After `quiet_seconds`, it shows its
# progress on one line of the console.
fit_by_reml <- function(x, model, quiet_seconds = if (interactive()) 2 else Inf) {
  model$takes_factored <- ncol(x) > report_limits$whole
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

refuse_arguments <- function(arguments) {
  if (length(arguments) == 0) {
    return(invisible())
  }
  labels <- names(arguments)
  if (is.null(labels) || !all(nzchar(labels))) {
    refuse("the arguments of fit_gam() after `sp` must be named")
  }
  abort("unsupported", paste("fit_gam() does not support", backquoted(labels)))
}

refuse_method <- function(method) {
  if (!identical(method, "REML")) {
    abort("unsupported", paste0(
      "fit_gam() does not support `method = ", deparse(method, nlines = 1), "`, only \"REML\""
    ))
  }
}

check_gam_sp <- function(sp) {
  if (!is.null(sp) && !(is.numeric(sp) || is.logical(sp) && all(is.na(sp)))) {
    refuse("`sp` must be numeric")
  }
  if (any(is.nan(sp) | is.infinite(sp))) {
    abort("not_finite", "`sp` must be finite, or NA for a parameter that REML chooses")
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
    abort("unsupported", "fit_gam() does not support a list of formulas")
  }
  if (!inherits(formula, "formula") || length(formula) != 3) {
    refuse("`formula` must be a formula with a response")
  }
  formula
}

checked_setup <- function(setup, given) {
  if (!inherits(setup, "gam.prefit")) {
    refuse("`G` must come from mgcv::gam(fit = FALSE)")
  }
  if (length(given) > 0) {
    refuse("`G` is already set up: leave out ", backquoted(given))
  }
  # A set-up keeps these in its call alone, or not at all, so they would go unnoticed.
  asked <- as.list(setup$cl)[-1]
  refuse_arguments(asked[!names(asked) %in% c(setup_arguments, "sp", "fit", "control", "method")])
  refuse_arguments(Filter(Negate(is.null), setup[names(setup) == "H"]))
  if (is.character(asked$method)) {
    refuse_method(asked$method)
  }
  as_gam_formula(setup$formula)
  setup$family <- as_family(setup$family)
  setup
}
