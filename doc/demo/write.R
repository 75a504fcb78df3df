# Writes the demo's files into the working directory, and prints mgcv's fit of them.

write_array <- function(x, path, comments) {
  x <- as.matrix(x)
  banner <- "%%MatrixMarket matrix array real general"
  size <- paste(dim(x), collapse = " ")
  writeLines(c(banner, paste("%", comments), size, sprintf("%.15g", x)), path)
}

count <- as.vector(datasets::discoveries)
year <- as.vector(time(datasets::discoveries))
basis <- splines::splineDesign(seq(1860 - 33, 1959 + 33, by = 11), year)
penalty <- crossprod(diff(diag(ncol(basis)), differences = 2))

write_array(count, "y.mtx", c(
  "Great inventions and scientific discoveries in each year from 1860 to 1959.",
  "The data set discoveries, from the datasets package of R (R Core Team; GPL-2 | GPL-3).",
  "Its source: The World Almanac and Book of Facts, 1975 Edition, pages 315-318."
))
write_array(basis, "X.mtx", "Cubic B-splines of the year, with a knot every 11 years.")
write_array(penalty, "S.mtx", "The sum of squared second differences of the coefficients.")

fit <- mgcv::gam(count ~ basis - 1, poisson, paraPen = list(basis = list(penalty, sp = 5)))
cat(sprintf("deviance %.10g\nedf %.10g\n", deviance(fit), sum(fit$edf)))

choose_sp <- function(family, ...) {
  fit <- mgcv::gam(count ~ basis - 1, family, paraPen = list(basis = list(penalty)), ...)
  cat(sprintf("%s: score %.8g, edf %.6g\n", fit$method, fit$gcv.ubre, sum(fit$edf)))
}
choose_sp(poisson, method = "GCV.Cp")
choose_sp(poisson, method = "GCV.Cp", scale = -1, gamma = 1.4)
choose_sp(poisson, method = "ML")
choose_sp(mgcv::nb(), method = "REML")
