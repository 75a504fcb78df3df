# Changes some of `compact_limits` until the caller returns.
local_compact_limits <- function(..., env = parent.frame()) {
  before <- mget(names(list(...)), compact_limits)
  list2env(list(...), compact_limits)
  withr::defer(list2env(before, compact_limits), env)
}

# Lets a few rows take the compact route, or with Inf nothing.
local_compact_rows <- function(rows, env = parent.frame()) {
  local_compact_limits(rows = rows, level_columns = rows, env = env)
}

expand_margin <- function(margin) {
  if (!is.null(margin$knots)) {
    return(splines::splineDesign(margin$knots, margin$x) %*% margin$table)
  }
  table <- if (is.null(margin$table)) diag(margin$levels) else margin$table
  if (is.null(margin$index)) table else table[margin$index + 1, , drop = FALSE]
}

# The matrix of a design, without the library.
expand_design <- function(design) {
  do.call(cbind, lapply(design$terms, function(term) {
    by <- matrix(if (is.null(term$by)) 1 else term$by, nrow(design))
    x <- mgcv::tensor.prod.model.matrix(c(list(by), lapply(term$margins, expand_margin)))
    if (is.null(term$constraint)) x else x %*% term$constraint
  }))
}

mixed_rows <- withr::with_seed(1, local({
  n <- 1500
  place <- sample(60, n, TRUE)
  rows <- data.frame(
    u = runif(n), skewed = rlnorm(n, 0, 0.8), normal = rnorm(n), age = sample(18:70, n, TRUE),
    east = runif(60)[place], north = runif(60)[place], place = factor(place),
    f = factor(sample(3, n, TRUE)), grade = ordered(sample(3, n, TRUE)),
    text = sample(c("b", "c", "a"), n, TRUE), flag = runif(n) < 0.3, exposure = runif(n, 0.5, 2)
  )
  eta <- with(rows, sin(6 * u) + sin(2 * log(skewed)) / 2 + normal * (f == 2) / 4 + east * north)
  cbind(rows, y = eta + rnorm(n, 0, 0.5), count = rpois(n, rows$exposure * exp(eta)))
}))

# Compares the compact set-up with gam()'s. `dense` is the smooths that mgcv must make.
expect_same_setup <- function(formula, ..., data = mixed_rows, dense = NULL, tolerance = 1e-8) {
  local_compact_rows(100)
  given <- list(formula = formula, family = gaussian(), data = data)
  given <- c(given, eval(substitute(alist(...))))
  ours <- compact_setup(given, parent.frame())
  theirs <- eval(as.call(c(quote(mgcv::gam), given, fit = FALSE)), parent.frame())
  testthat::expect_identical(sub(".*(rows$|all the rows: )", "", ours$reason), toString(dense))
  columns <- list(X = expand_design(ours$X), cmX = ours$cmX)
  expect_all_close(columns, theirs[names(columns)], tolerance)
  expect_nearly(lapply(ours$S, as.matrix), as.list(theirs$S), tolerance, check.attributes = FALSE)
  layout <- function(setup) {
    fields <- c("off", "rank", "sp", "L", "lsp0")
    sapply(fields, function(field) c(setup[[field]], end = 0), simplify = FALSE)
  }
  expect_nearly(layout(ours), layout(theirs))
  classes <- attr(theirs$pterms, "dataClasses")
  theirs$pterms <- structure(theirs$pterms, dataClasses = classes[!startsWith(names(classes), "(")])
  fields <- c(
    "term.names", "nsdf", "assign", "contrasts", "xlevels", "var.summary", "min.edf", "offset", "y",
    "n", "w", "intercept", "mf", "terms", "pterms", "pred.formula"
  )
  testthat::expect_equal(unname(ours[fields]), unname(theirs[fields]), ignore_formula_env = TRUE)
  described <- function(smooth) {
    if (is_random_curve(smooth)) smooth$df <- NULL # in gam(), one level's or all, by the base
    list(class(smooth), attr(smooth, "nCons"), lapply(smooth[["S"]], unname), unname(smooth[c(
      "label", "sp", "first.para", "last.para", "first.sp", "last.sp", "rank", "null.space.dim",
      "df", "S.scale", "by.level", "term", "dim", "bs.dim", "xt", "flev", "base.bs", "meanL1"
    )]))
  }
  expect_nearly(lapply(ours$smooth, described), lapply(theirs$smooth, described), tolerance)
}
