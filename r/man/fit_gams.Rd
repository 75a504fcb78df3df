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
  \item{...}{not used. Any other argument is an error.}
}
\details{
A matrix, \code{dgCMatrix} or \code{dgRMatrix} is not copied, unless rows are left out or
\code{betar()} must move some values. A sparse one is never made dense as a whole.

A response that cannot be fitted does not affect the others. It has \code{NA} results and a
\code{status} that says why, and there is a warning of class \code{gamnum_failed_responses}.
\code{fits[[j]]} then raises its error in full.

If the joint search does not settle for a response, that one is fitted on its own, as
\code{\link{fit_gam}} would, which is slower. So is every response if the family is R code, as
\code{ziP()} is, or if the model has over 1024 coefficients, over 64 penalties, or three or more
penalties on one term that cannot be made diagonal together.

The results can differ from those of \code{fit_gam} and \code{gam} in three cases:
\itemize{
\item Where the score has several minima, the joint search may end in another one.
\item A gene with only a handful of counts has no best fit where it has none. It has
  \code{saturated} rows and huge standard errors, its coefficients and score say only where the
  search stopped, and its tests have little power.
\item If some columns determine each other, as an intercept and a curve for each lineage do, one is
  dropped with a warning, and \code{gam} may drop another. That changes the coefficients and tests
  of those terms, but not the fitted values or a contrast of predictions.
}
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
\item{careful}{whether it was fitted on its own. \code{\link{route_log}} counts these as
  \code{careful_fits}.}
}
\seealso{\code{vignette("gamnum")} for a worked example, and \code{\link{pirls_many}} for given
smoothing parameters.}
\examples{
# The numbers of drivers, front passengers and rear passengers killed or seriously hurt
months <- data.frame(time = as.vector(time(Seatbelts)), month = as.vector(cycle(Seatbelts)))
hurt <- as.data.frame(Seatbelts)[c("drivers", "front", "rear")]
fits <- fit_gams(~ s(time) + s(month, bs = "cc"), hurt, mgcv::nb(), months,
                 knots = list(month = c(0.5, 12.5)))
fits
summary(fits)

# Does the last January differ from the first?
ends <- predict(fits, data.frame(time = c(1969, 1984), month = 1), type = "lpmatrix")
wald_test(fits, ends[2, ] - ends[1, ])

plot(fits[["front"]], pages = 1)
}
