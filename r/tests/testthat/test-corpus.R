corpus_fit <- function(seed, method = "REML", ...) {
  setup <- corpus_model(seed)
  criterion <- corpus_criterion(seed, setup$family, method)
  suppressWarnings(fit_gam(G = setup, method = criterion$method, gamma = criterion$gamma, ...))
}

# `theirs` has score_in_units() of mgcv 1.8-41's fits, named by seed.
expect_no_higher <- function(theirs, method = "REML") {
  fits <- lapply(as.numeric(names(theirs)), corpus_fit, method)
  is_fine <- vapply(fits, `[[`, NA, "converged") & vapply(fits, score_in_units, 0) < theirs + 1e-3
  expect_identical(names(theirs)[!is_fine], character())
}

test_that("the search leaves the poor minima where Newton's method alone stops", {
  expect_no_higher(c(
    "241" = 569.7546, "244" = 222.5818, "279" = 130.5534, "299" = 84.4937, "315" = 491.6875,
    "319" = 569.5925, "325" = 169.0700, "352" = 399.8784, "387" = 17.2171, "417" = 1864.0175,
    "645" = 16.6651, "843" = 15.6197, "982" = 24.3088, "1345" = 525.6895, "1492" = 288.0021,
    "1644" = 116.2816
  ))
})

test_that("a jump that misleads, or weights that mislead the first scan, do no harm", {
  expect_no_higher(c(
    "391" = 226.0676, "884" = 447.6944, "1237" = 54.8773, "1450" = 289.9257, "1589" = 136.3172,
    "1838" = 23.1214, "2330" = 85.0390
  ))
})

test_that("other starts find the basins that the working model lacks", {
  expect_no_higher(
    c("611" = 17.6325, "677" = -677.7035, "942" = -0.0363, "1224" = 1.9075, "1361" = 174.6433),
    "GCV.Cp"
  )
  expect_no_higher(c(
    "100146" = -47.2578, "101205" = 82.5772, "102688" = 761.6678, "103826" = 132.3486,
    "104350" = -228.5052
  ))
})

test_that("a fit with negative weights is tried from another beta", {
  expect_no_higher(c("101741" = 158.8692))
})

test_that("the last scan finds a shallow dip, and one far back from a tail", {
  expect_no_higher(c("239" = 963.8426))
  expect_no_higher(c("1014" = 8.1019, "1293" = 47.6501), "GCV.Cp")
  # So low a limit leaves no room for other starts.
  expect_lt(corpus_fit(102008, control = list(maxit = 30))$gcv.ubre, -417.822)
})

test_that("a parameter with little curvature is followed until edf agrees", {
  expect_lt(judge_corpus_model(317)$gap, 1e-3)
})

# Rounding decides whether a search into separation ends at a minimum, so the rounding is varied.
test_that("a minimum that separation undercuts is kept, but does not count as converged", {
  setup <- corpus_model(6672)
  criterion <- corpus_criterion(6672, setup$family, "GCV.Cp")
  fits <- lapply(1 + 0:5 * 1e-13, function(factor) {
    setup$X <- setup$X * factor
    suppressWarnings(fit_gam(G = setup, method = "GCV.Cp", gamma = criterion$gamma))
  })
  is_kept <- vapply(fits, function(fit) max(abs(fit$linear.predictors)) < 10, NA)
  expect_true(any(is_kept))
  expect_false(any(vapply(fits[is_kept], `[[`, NA, "converged")))
})

test_that("a start far below the balanced one does not lead to separation", {
  expect_lt(max(abs(corpus_fit(226, "GCV.Cp")$linear.predictors)), 30)
})

test_that("a score of gam()'s that no true fit has is told from a miss", {
  setup <- corpus_model(935)
  criterion <- corpus_criterion(935, setup$family, "GCV.Cp")
  theirs <- mgcv_fit(setup, criterion)
  expect_true(is_rounding_of_gam(corpus_fit(935, "GCV.Cp"), theirs, setup, criterion))
  wiggly <- corpus_fit(935, "GCV.Cp", sp = rep(1e-3, 3))
  wiggly$sp <- rep(1e-3, 3)
  expect_false(is_rounding_of_gam(wiggly, theirs, setup, criterion))
})

test_that("jumps that lose still lead to a lower basin", {
  expect_lt(fit_gam(G = corpus_model(2105))$gcv.ubre, 336) # The first basin's bottom is at 338.9.
})

test_that("a search that crossed a pole still finds the minimum behind it", {
  expect_no_higher(c("1811" = 31.3179))
})

# These scores fall without limit as an sp goes to zero, but have a true minimum too.
test_that("the search does not chase a separating curve", {
  for (seed in c(594, 835)) expect_gt(min(corpus_fit(seed)$sp), 1)
})

test_that("the search converges at a link's edge, under separation and beside a pole", {
  for (seed in c(915, 1554, 3373, 3399, 3415, 4039)) {
    expect_true(suppressWarnings(fit_gam(G = corpus_model(seed)))$converged)
  }
})

test_that("a slice of the corpus scores no worse than mgcv", {
  expect_no_higher(stats::setNames(c(
    249.8681, 41.5263, 64.9938, 274.8054, -87.3807, 235.9832, 5628.4587, 108.9465, 49.8371,
    380.6414, 142.1262, 54.0133, 1354.9688, 78.1195, 208.3060, 1338.4129, 17.6909, 2182.2234,
    108.5776, 724.4860, 1344.6048, 215.0065, 505.2452, 352.4781, 514.8116
  ), 1:25))
})

test_that("a search with no other starts and no close finish takes few trials", {
  fits <- lapply(1:25, corpus_fit, control = list(
    maxit = 30, epsilon = 1.01e-7, newton = list(conv.tol = 1.01e-6)
  ))
  expect_lt(mean(vapply(fits, function(fit) fit$outer.info$iter, 0)), 5.5)
})

test_that("a slice of the other families and criteria agrees with mgcv, or scores lower", {
  models <- do.call(rbind, lapply(100005:100012, judge_corpus_model))
  expect_identical(models$seed[!(models$gap < 1e-3 | models$excess < 0)], integer())
  expect_lt(max(models$gap_at_ours), 1e-5)
})
