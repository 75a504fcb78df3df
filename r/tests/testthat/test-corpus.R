test_that("the search leaves the poor minima where Newton's method alone stops", {
  seeds <- c(241, 244, 279, 299, 315, 319, 325, 352, 387, 417, 645, 843, 982, 1345, 1492, 1644)
  models <- do.call(rbind, lapply(seeds, judge_corpus_model))
  expect_identical(models$seed[!(models$excess < 0.01)], numeric())
})

test_that("a jump that misleads, or weights that mislead the first scan, do no harm", {
  models <- do.call(rbind, lapply(c(391, 884, 1237, 1450, 1589, 1838, 2330), judge_corpus_model))
  expect_identical(models$seed[!(models$excess < 0.01)], numeric())
})

test_that("jumps that lose still lead to a lower basin", {
  expect_lt(fit_gam(G = corpus_model(2105))$gcv.ubre, 336) # The first basin's bottom is at 338.9.
})

test_that("a search that crossed a pole still finds the minimum behind it", {
  expect_lt(judge_corpus_model(1811)$excess, 0.01)
})

# This score has no minimum, so rounding decides where one search ends.
test_that("the search mostly does not chase a separating curve", {
  setup <- corpus_model(1776)
  least <- vapply(1:9, function(k) {
    setup$X <- setup$X * (1 + 4e-16 * sin(k * seq_along(setup$X)))
    min(suppressWarnings(fit_gam(G = setup))$sp)
  }, 0)
  expect_gt(median(least), 1e-6)
})

test_that("the search converges at a link's edge, under separation and beside a pole", {
  for (seed in c(915, 1554, 3373, 3399, 3415, 4039)) {
    expect_true(suppressWarnings(fit_gam(G = corpus_model(seed)))$converged)
  }
})

test_that("a slice of the corpus scores no worse than mgcv, in few trials", {
  models <- do.call(rbind, lapply(1:25, judge_corpus_model))
  expect_identical(models$seed[!(models$excess < 0.01)], integer())
  expect_lt(mean(models$trials), 5.5)
})

test_that("a slice of the other families and criteria agrees with mgcv, or scores lower", {
  models <- do.call(rbind, lapply(100005:100012, judge_corpus_model))
  expect_identical(models$seed[!(models$gap < 1e-3 | models$excess < 0)], integer())
  expect_lt(max(models$gap_at_ours), 1e-5)
})
