# The peer of cpu-many: a Newton loop in plain R for each negative binomial response.
# The file holds n, p, the count, theta and the ridge, then X and the responses. It is replaced by
# the milliseconds that the loop took, then the coefficients.
path <- commandArgs(trailingOnly = TRUE)
input <- file(path, "rb")
header <- readBin(input, "double", 5)
x <- matrix(readBin(input, "double", header[1] * header[2]), header[1])
responses <- matrix(readBin(input, "double", header[1] * header[3]), header[1])
close(input)
theta <- header[4]
ridge <- header[5]
penalty <- diag(ridge, ncol(x))

solve_with <- function(root, side) backsolve(root, backsolve(root, side, transpose = TRUE))

fit_one <- function(y) {
  mu <- y + 0.1
  w <- mu * theta / (mu + theta)
  beta <- solve_with(chol(crossprod(x * sqrt(w)) + penalty), crossprod(x, w * log(mu)))
  repeat {
    mu <- exp(drop(x %*% beta))
    share <- theta / (mu + theta)
    root <- chol(crossprod(x * sqrt((y + theta) * share * (1 - share))) + penalty)
    gradient <- crossprod(x, (y - mu) * share) - ridge * beta
    step <- solve_with(root, gradient)
    beta <- beta + step
    if (sum(step * gradient) < 1e-8) {
      return(beta)
    }
  }
}

# The first calls compile the functions.
for (k in 1:5) fit_one(responses[, 1])
start <- Sys.time()
beta <- vapply(seq_len(ncol(responses)), function(k) fit_one(responses[, k]), numeric(ncol(x)))
writeBin(c(1000 * as.numeric(Sys.time() - start, units = "secs"), beta), path)
