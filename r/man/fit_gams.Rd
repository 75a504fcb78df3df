\name{fit_gams}
\alias{fit_gams}
\title{One GAM for Each of Many Responses}
\description{
Fits the same model to every column of a matrix, such as the genes of a single-cell experiment or
the voxels of an image. Each response gets its own smoothing parameters, scale and family
parameters, as \code{\link{fit_gam}} would choose them. mgcv sets the model up once, and the
searches run together, on the GPU or on the CPU's threads.
}
\usage{
fit_gams(formula, Y, family = gaussian(), data = list(), weights = NULL,
         offset = NULL, sp = NULL, ..., transposed = FALSE, covariances = TRUE,
         subset = NULL, na.action, knots = NULL, select = FALSE, paraPen = NULL,
         drop.unused.levels = TRUE, drop.intercept = NULL, method = "REML",
         discrete = FALSE, gamma = 1, scale = 0, min.sp = NULL, H = NULL,
         control = list())
}
\arguments{
  \item{formula}{as for \code{\link{fit_gam}}. The name on its left stands for each response, and
    may be left out.}
  \item{Y}{a numeric, integer or logical matrix, or a sparse one from \pkg{Matrix}, with a column
    for each response and a row for each row of \code{data}. \code{NA} gives that row zero weight
    for that response. Binomial responses are proportions, with their trials as \code{weights}.}
  \item{weights, offset}{as for \code{\link{fit_gam}}, or a matrix like \code{Y} to give each
    response its own.}
  \item{transposed}{\code{TRUE} if each row of \code{Y} is a response, as in a matrix of genes by
    cells.}
  \item{covariances}{\code{FALSE} saves \eqn{16 p^2} bytes a response, for \eqn{p} coefficients,
    but leaves no tests, \code{vcov} or standard errors of predictions.}
  \item{subset, na.action}{rows that these leave out of the data are left out of \code{Y} too.}
  \item{family, data, sp, knots, select, paraPen, drop.unused.levels, drop.intercept, method,
    discrete, gamma, scale, min.sp, H, control}{as for \code{\link{fit_gam}}, and the same for all
    responses.}
  \item{...}{refused, by name.}
}
\details{
A matrix, \code{dgCMatrix} or \code{dgRMatrix} is read where it lies, a few responses at a time. It
is copied, in its own form, only if rows are left out or \code{betar()} must move some values.

A response that cannot be fitted disturbs no other. It has \code{NA} results, a \code{status} that
says why, and a warning of class \code{gamnum_failed_responses}. \code{fits[[j]]} then raises its
error in full.

A response that the batched search gives up on takes the careful path, which is that of
\code{\link{fit_gam}}. So do all responses of a family that gamnum calls as R code, such as
\code{ziP()}, and of a model with over 1024 coefficients or with three or more penalties on one
term that cannot be made diagonal together.
\code{\link{route_log}} counts them as
\code{careful_fits}.

If some columns determine each other, one is dropped, with a warning. The fitted values do not
depend on which, but the coefficients and tests of those terms do.

The package uses two threads unless \code{options(gamnum.threads = )} or \code{control$nthreads}
gives it more.
}
\value{
An object of class \code{gamnum_gams}, with the methods of \code{\link{gamnum_gams}}. These fields
have a column or an entry for each response, under its name in \code{Y}.
\item{coefficients, se, edf}{each coefficient's estimate, standard error and effective degrees of
  freedom.}
\item{sp}{the smoothing parameters that were chosen.}
\item{theta}{the family's own parameters, as its \code{getTheta(TRUE)} gives them.}
\item{score, scale, deviance}{the criterion's minimum, the scale and the deviance.}
\item{status}{\code{"ok"}, \code{"not_converged"}, which keeps the last estimates, or why there is
  no fit.}
\item{n, rank}{the rows with a value and a positive weight, and the coefficients not dropped.}
\item{saturated}{the rows whose mean is at the edge of its range, as where a gene has no counts.}
\item{careful}{whether it took the careful path.}
}
\seealso{\code{\link{gamnum_gams}}; \code{\link{pirls_many}} for given smoothing parameters.}
\examples{
# Counts of 200 genes in 500 cells. The first 20 genes change along pseudotime.
set.seed(1)
cells <- data.frame(time = runif(500), depth = rnorm(500, 0, 0.3))
counts <- sapply(1:200, function(gene) {
  change <- if (gene <= 20) sin(runif(1, 3, 8) * cells$time) else 0
  rnbinom(500, size = 2, mu = exp(rnorm(1) + cells$depth + change))
})
colnames(counts) <- paste0("gene", 1:200)

fits <- fit_gams(y ~ s(time, bs = "cr", k = 8) + offset(depth), counts, mgcv::nb(), cells)
fits

# The table of genes
tests <- summary(fits)
tests <- tests[order(tests$p_value), ]
head(tests)
sum(tests$p_adjusted < 0.05)

# The top four, with two standard errors
top <- fits[tests$response[1:4]]
grid <- data.frame(time = seq(0, 1, 0.02), depth = 0)
curves <- predict(top, grid, se.fit = TRUE)
saved <- par(mfrow = c(2, 2))
for (gene in names(top)) {
  plot(cells$time, counts[, gene], col = "grey", main = gene, xlab = "time", ylab = "count")
  band <- curves$fit[, gene] + outer(curves$se.fit[, gene], c(0, -2, 2))
  matlines(grid$time, exp(band), col = 1, lty = c(1, 2, 2))
}
par(saved)

# Does the end differ from the start?
ends <- predict(fits, data.frame(time = 0:1, depth = 0), type = "lpmatrix")
head(wald_test(fits, ends[2, ] - ends[1, ]))

# One gene's ordinary fit
summary(fits[["gene1"]])
}
