# The command must read what writeMM writes, and readMM what the command writes.
library(Matrix)
program <- commandArgs(trailingOnly = TRUE)
setwd(tempdir())

gamnum <- function(..., status = 0) {
  stopifnot(system2(program, c(..., "--triplets"), stdout = "out", stderr = "err") == status)
}
read <- function(file = "out") as.matrix(readMM(file))
save_as <- function(x, file) invisible(writeMM(Matrix(x, sparse = TRUE), file))
assert_equal <- function(x, y) {
  stopifnot(identical(dim(x), dim(y)), max(abs(x - y)) <= 1e-12 * max(abs(y)))
}

set.seed(1)
x <- matrix(rnorm(9), 3)
whole <- round(5 * x)
written <- list(
  x, x[, 1], x * 1e200, whole, x > 0, x + t(x), x - t(x), whole - t(whole), 0 * x, triu(x),
  Diagonal(3), Diagonal(3, 2.5), sparseMatrix(1:3, c(2, 3, 3)), forceSymmetric(x > 0, "L"),
  diagN2U(as(tril(Matrix(x, sparse = TRUE), -1) + Diagonal(3), "triangularMatrix")),
  sparseMatrix(c(1, 1, 3), c(2, 2, 1), x = c(1, 2.5, 4), repr = "T")
)
save_as(diag(3), "I")
for (b in written) {
  save_as(b, "B")
  gamnum("solve I B")
  assert_equal(read(), as.matrix(b) + 0)
}

for (missing in list(c(NA, 1, 2), c(NaN, 1, 2), c(-Inf, 1, 2), c(NA, TRUE, FALSE))) {
  save_as(missing, "B")
  gamnum("solve I B", status = 1)
  stopifnot(grepl("NA, NaN and Inf", readLines("err")))
}

a <- crossprod(x)
save_as(a, "A")
gamnum("chol A")
assert_equal(read(), t(chol(a)))
gamnum("eig A --out .")
assert_equal(a %*% read("vectors.mtx"), read("vectors.mtx") %*% diag(drop(read())))
gamnum("qr A --out .")
assert_equal(read("q.mtx") %*% read(), a)

save_as(c(1, 1, 1), "X")
save_as(c(1, 2, 6), "y")
gamnum("fit X y --out .")
assert_equal(rbind(read("beta.mtx"), read("se.mtx"), read("eta.mtx")),
             cbind(c(3, sqrt(7 / 3), 3, 3, 3)))
save_as(cbind(c(1, 2, 6), -1), "y")
gamnum("fit X y --family poisson --out .", status = 1)
stopifnot(is.nan(read("beta.mtx")) == c(FALSE, TRUE), is.nan(read("se.mtx")) == c(FALSE, TRUE))
