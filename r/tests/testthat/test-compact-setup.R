test_that("distinct values are found in order, whether few or many", {
  withr::local_seed(1)
  vectors <- list(
    5, 2:1, 4:1, c(0, -0, 3, -2, 3, Inf, 1), rep(2, 50), round(rnorm(5001), 1),
    sample(1e5, 2e5, TRUE), c(rcauchy(7e4), rep(1, 500), 2^(-1000:1000), 0, -0)
  )
  for (found in distinct_values(vectors)) {
    expect_identical(found$values, sort(unique(found$x)))
    summary <- quantile(found$x, 0:2 / 2, names = FALSE, type = 3)
    expect_identical(found$median, summary[2])
    expect_identical(.Call(C_summaries, list(found$x))[[1]], summary)
    expect_identical(found$least_gap, min(Inf, diff(found$values)))
    expect_identical(is.null(found$index), length(found$values) > 65536)
    if (!is.null(found$index)) expect_identical(found$values[found$index + 1], found$x)
    expect_identical(rep(found$values, found$counts), sort(found$x))
    expect_identical(found$x[found$extreme_rows], range(found$x))
  }
  for (found in distinct_values(lapply(vectors, c, NA, -NaN))) expect_true(anyNA(range_of(found)))
})

test_that("a covariate with too many values to hash gives the right knots, means and norm", {
  x <- withr::with_seed(1, sample(2e5, 1e5, TRUE)^2)
  covariates <- distinct_values(list(x = x))
  held <- hold_basis(mgcv::s(x, bs = "cr", k = 5), covariates, NULL)
  basis <- mgcv::Predict.matrix(held$smooth, list(x = x))
  expect_equal(held$smooth$xp, quantile(unique(x), names = FALSE))
  expect_equal(c(held$means, held$squares), colMeans(cbind(basis, basis^2)), tolerance = 1e-12)
  expect_equal(infinity_norm(list(held$margin)), norm(basis, "I"), tolerance = 1e-12)
})

test_that("margins that group the rows alike get one index", {
  local_compact_rows(100)
  formula <- y ~ s(east, north, k = 6) + s(north, k = 4, bs = "cr", by = u) + s(place, bs = "re")
  expect_same_setup(formula)
  terms <- compact_setup(list(formula = formula, data = mixed_rows), environment())$X$terms
  index <- as.integer(mixed_rows$place) - 1L
  for (term in terms[-1]) expect_identical(term$margins[[1]]$index, index)
})

test_that("cubic splines are held exactly", {
  expect_same_setup(y ~ s(u, bs = "cr", k = 25) + s(skewed, bs = "cs") + s(normal, bs = "cc"))
  expect_same_setup(y ~ s(u, bs = "ps") + s(log(skewed), bs = "bs") + s(normal, bs = "cp"))
  expect_same_setup(y ~ s(age, bs = "cr") + s(east, bs = "cc") + s(north, bs = "ps", m = 1))
  expect_same_setup(
    y ~ s(u, bs = "cc") + s(normal, bs = "cr", k = 4),
    knots = list(u = c(0, 1), normal = c(-2, 0, 1, 2))
  )
})

test_that("thin plate splines have gam()'s knots, shift and scale", {
  few <- list(max.knots = 150)
  expect_same_setup(y ~ s(age, k = 20) + s(east, north, k = 15))
  expect_same_setup(y ~ s(east, north, k = 12, xt = list(max.knots = 40, seed = 3)))
  expect_same_setup(y ~ s(u, xt = few) + s(skewed, k = 15, xt = few), tolerance = 2e-6)
  merging <- transform(mixed_rows, u = replace(u, 1:3, 1e-20 * 1:3))
  expect_same_setup(y ~ s(u, xt = few), data = merging, tolerance = 2e-6)
  expect_same_setup(y ~ s(normal, m = 3), data = mixed_rows[1:303, ], tolerance = 2e-6)
  expect_same_setup(y ~ s(u), knots = list(u = 0:30 / 30), tolerance = 2e-6)
})

test_that("shrinkage and adaptive bases are gam()'s", {
  few <- list(max.knots = 40)
  expect_same_setup(y ~ s(age, bs = "ts") + s(east, north, bs = "ts", k = 12) + s(u, bs = "ad"))
  expect_same_setup(y ~ s(skewed, bs = "ts", xt = few), tolerance = 2e-6)
})

test_that("Duchon and Gaussian process bases are held, unless rounding decides their columns", {
  expect_same_setup(
    y ~ s(age, bs = "ds") + s(north, east, bs = "gp", m = c(2, 0.3), k = 12),
    tolerance = 1e-6
  )
  few <- list(max.knots = 100)
  expect_same_setup(y ~ s(u, bs = "ds", k = 6, xt = few), tolerance = 2e-6)
  expect_same_setup(y ~ s(I(1e-6 * east), bs = "ds"), dense = "s(I(1e-06 * east))")
  far <- transform(mixed_rows, age = replace(age, 1, 1e4))
  expect_same_setup(y ~ s(age, bs = "gp"), data = far, dense = "s(age)")
})

test_that("fields and margins of levels are held", {
  ring <- list(nb = setNames(lapply(1:60, function(k) (k + c(-2, 0)) %% 60 + 1), 1:60))
  expect_same_setup(y ~ s(place, bs = "mrf", xt = ring) + te(u, f, bs = c("cr", "re")))
  expect_same_setup(y ~ s(place, bs = "mrf", xt = ring, k = 10), dense = "s(place)")
})

test_that("constrained factor smooths are held by contrasts", {
  expect_same_setup(y ~ s(f, u, bs = "sz", xt = list(bs = "cr"), k = 5) + s(normal, bs = "cr"))
  expect_same_setup(y ~ s(age, f, grade, bs = "sz", k = 4, id = 1), select = TRUE)
})

test_that("smooths that share an `id` take their basis from all their covariates", {
  expect_same_setup(y ~ s(u, bs = "cr", k = 6, id = 1) + s(age) + s(skewed, id = 1, by = f))
  expect_same_setup(y ~ s(age, by = u, id = "a", sp = 2) + s(age, by = normal, id = "a"))
  expect_same_setup(y ~ s(u, bs = "cr", id = 1) + s(east, id = 1))
  expect_same_setup(y ~ te(u, age, k = 3, id = 1) + te(east, normal, id = 1))
  expect_same_setup(
    y ~ s(east, m = c(2, 0), id = 1) + s(north, id = 1),
    dense = c("s(east)", "s(north)")
  )
})

test_that("matrix covariates are summed as in gam()", {
  rows <- mixed_rows[1:400, ]
  rows$wide <- with(rows, cbind(u, skewed, normal))
  rows$lag <- col(rows$wide)
  rows$ages <- with(rows, cbind(age, rev(age), 30))
  rows$shares <- prop.table(abs(rows$wide), 1)
  formula <- y ~ s(wide, bs = "cr") + s(ages, by = wide) + te(wide, lag, by = ages, k = 3) +
    ti(ages, lag, by = shares, k = 3)
  expect_same_setup(
    formula,
    data = rows, tolerance = 1e-6, dense = c("s(wide)", "s(ages)", "te(wide,lag)", "ti(ages,lag)")
  )
  source <- smooth_source(NULL, rows)
  for (spec in mgcv::interpret.gam(formula)$smooth.spec) {
    expect_type(summed_smooth(spec, source), "list")
  }
  expect_same_setup(y ~ wide + s(age, bs = "cr"), data = rows)
  expect_same_setup(
    y ~ s(ages, bs = "cr") + s(wide, by = shares, bs = "ps") + s(u, bs = "cr", k = 25),
    data = rows, dense = c("s(ages)", "s(wide)")
  )
})

test_that("`paraPen` and `drop.intercept` are gam()'s", {
  penalties <- list(f = list(diag(2), matrix(1, 2, 2)), u = list(diag(1), sp = 2))
  expect_same_setup(y ~ u + f + s(age), paraPen = penalties)
  expect_same_setup(y ~ u + f + s(age), drop.intercept = TRUE)
})

test_that("`fx` leaves every basis unpenalized", {
  for (basis in c("cr", "cs", "cc", "ps", "cp", "bs", "tp", "ts")) {
    expect_same_setup(y ~ s(age, bs = basis, fx = TRUE) + s(east, bs = "cr"), select = TRUE)
  }
  expect_same_setup(y ~ s(u, bs = "ps", m = 3, fx = TRUE), tolerance = 1e-12)
  expect_same_setup(y ~ te(u, age, bs = "ps", fx = TRUE) + s(place, bs = "re", fx = TRUE))
})

test_that("side constraints that rounding would decide are found as in gam()", {
  far <- transform(mixed_rows, u = replace(u, 1, 40))
  expect_same_setup(
    y ~ s(u, bs = "cr") + te(u, age, k = 4, bs = "ps") + s(east),
    data = far, dense = c("s(u)", "te(u,age)")
  )
})

test_that("dates can be covariates", {
  dated <- transform(mixed_rows, day = as.Date("2020-01-01") + age)
  expect_same_setup(y ~ s(as.numeric(day)), data = dated)
})

test_that("a thin plate subsample leaves the random stream alone", {
  withr::local_seed(7, .rng_kind = "L'Ecuyer-CMRG")
  before <- .Random.seed
  expect_same_setup(y ~ s(age, xt = list(max.knots = 30)))
  expect_identical(.Random.seed, before)
})

test_that("tensor products are held by their margins", {
  expect_same_setup(
    y ~ te(u, skewed) + te(normal, age, east, k = 3, bs = c("ps", "tp", "cr"), m = 1)
  )
  expect_same_setup(
    y ~ s(age, bs = "cr") + s(east, north, k = 8) + ti(u, bs = "cc") +
      ti(age, u, bs = c("cr", "cc")) + ti(east, north, age, d = c(2, 1), k = c(8, 4))
  )
  expect_same_setup(
    y ~ ti(u, age, bs = c("bs", "tp"), mc = c(TRUE, FALSE)) + te(east, normal, np = FALSE)
  )
})

test_that("nested smooths lose the columns that they do in gam()", {
  local_compact_limits(cheap_rows = 0)
  expect_same_setup(y ~ s(u, bs = "cr", by = f, k = 5) + te(u, age, by = f, k = c(3, 4)))
  expect_same_setup(y ~ 0 + s(u, bs = "cr") + te(u, age, k = c(3, 4)))
  expect_same_setup(y ~ s(u, bs = "cr") + s(age) + te(u, age))
  expect_same_setup(y ~ te(u, age, k = 4) + te(u, normal, k = 4) + s(u, bs = "cr", k = 4))
  expect_same_setup(y ~ s(east, k = 5) + s(east, north, k = 12), select = TRUE)
})

test_that("`by` variables and random effects are held", {
  expect_same_setup(y ~ f + s(u, bs = "cr", by = f) + s(age, by = normal) + s(east, by = grade))
  expect_same_setup(y ~ te(u, age, by = f, k = 3) + te(east, skewed, by = normal, k = 3))
  expect_same_setup(
    y ~ s(place, bs = "re") + s(f, grade, bs = "re") + s(normal, f, bs = "re") + s(u, bs = "re") +
      s(f, bs = "re", by = skewed)
  )
})

test_that("parametric terms keep their contrasts and names", {
  expect_same_setup(y ~ f * grade + text + flag + u + f:normal + u:age + poly(skewed, 3) + s(east))
  expect_same_setup(y ~ 0 + f + sin(pi * u) + offset(exposure), offset = normal, weights = exposure)
})

test_that("penalties are fixed, added and left out as in gam()", {
  expect_same_setup(y ~ s(age, sp = 2) + s(east, fx = TRUE) + te(u, normal, sp = c(-1, 3)))
  expect_same_setup(y ~ s(age, by = f) + te(u, normal) + s(place, bs = "re"), select = TRUE)
  expect_same_setup(y ~ s(age, by = f, id = 1) + s(east) + te(u, normal, by = f, id = 2, k = 3))
  expect_same_setup(y ~ s(u, bs = "cr", by = f, id = "a", sp = 3) + s(age, id = 1))
})

test_that("rows and levels are dropped as in gam()", {
  gappy <- mixed_rows
  gappy$u[c(3, 90)] <- gappy$y[7] <- NA
  expect_same_setup(y ~ f + s(u, bs = "cr"), data = gappy, na.action = na.exclude)
  expect_same_setup(y ~ f + s(u, bs = "cr"), subset = f != 2 & u > 0.1)
  expect_same_setup(y ~ f + s(age), data = mixed_rows[mixed_rows$f != 1, ])
})

test_that("a frame shares no column with a data.table", {
  skip_if_not(capabilities("profmem"))
  address <- function(x) {
    on.exit(untracemem(x))
    tracemem(x)
  }
  rows <- structure(mixed_rows, class = c("data.table", "data.frame"))
  frame <- model_frame(y ~ f + poly(u, 2), list(data = quote(rows)), environment())
  expect_equal(frame, model.frame(y ~ f + poly(u, 2), mixed_rows))
  expect_false(address(frame$y) == address(rows$y) || address(frame$f) == address(rows$f))
})

test_that("a smooth with no compact form is held densely, alone", {
  expect_same_setup(
    y ~ s(age) + s(u, normal, k = 12, xt = list(max.knots = 50)) + s(east, f, bs = "fs", k = 4) +
      s(north, m = c(2, 0)),
    dense = c("s(u,normal)", "s(east,f)", "s(north)")
  )
})

test_that("wide pure interactions are tested only against terms that have all their variables", {
  local_compact_limits(rows = 100, nested_columns = 0)
  nested <- function(formula) {
    specs <- mgcv::interpret.gam(formula)$smooth.spec
    nested_terms(lapply(specs, made_smooth, smooth_source(smooth_variables(specs), mixed_rows)))
  }
  expect_length(nested(y ~ s(age) + ti(u, age) + ti(age, east) + ti(u, age, east, k = 3)), 0)
  expect_identical(nested(y ~ ti(u, east) + ti(u, age) + te(age, u)), 2:3)
})
