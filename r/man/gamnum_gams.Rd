\name{gamnum_gams}
\alias{gamnum_gams}
\alias{wald_test}
\alias{summary.gamnum_gams}
\alias{predict.gamnum_gams}
\alias{fitted.gamnum_gams}
\alias{vcov.gamnum_gams}
\alias{as.data.frame.gamnum_gams}
\alias{[[.gamnum_gams}
\alias{[.gamnum_gams}
\title{Tests and Predictions for Many Fits}
\description{
The result of \code{\link{fit_gams}} acts as a list of fits, with a \code{length} and \code{names}.
Its tests and predictions cover all responses at once.
}
\usage{
\method{summary}{gamnum_gams}(object, adjust = "BH", ...)
wald_test(object, contrast, adjust = "BH")
\method{predict}{gamnum_gams}(object, newdata, type = "link", se.fit = FALSE,
        terms = NULL, exclude = NULL, ...)
\method{fitted}{gamnum_gams}(object, ...)
\method{vcov}{gamnum_gams}(object, ...)
\method{as.data.frame}{gamnum_gams}(x, row.names = NULL, optional = FALSE, ...)
\method{[[}{gamnum_gams}(x, i, ...)
\method{[}{gamnum_gams}(x, i)
}
\arguments{
  \item{object, x}{a result of \code{\link{fit_gams}}.}
  \item{adjust}{a method of \code{\link{p.adjust}}, which is applied to each test across the
    responses.}
  \item{contrast}{a vector or matrix \eqn{C} for the hypothesis \eqn{C \beta = 0}. It has a column
    for each coefficient, or named columns for some. Its rows need not be independent. It may
    also be the names of coefficients and terms, to test that they are all zero.}
  \item{newdata, se.fit, terms, exclude}{as for \code{\link[mgcv]{predict.gam}}.}
  \item{type}{\code{"link"}, \code{"response"} or \code{"lpmatrix"}.}
  \item{i}{the numbers or names of responses.}
  \item{row.names, optional}{as for \code{\link{as.data.frame}}.}
  \item{...}{not used.}
}
\details{
\code{summary} makes the tests of \code{\link[mgcv]{summary.gam}}. Its p-values keep five
digits however small they are, where mgcv's are good to about \code{2e-5} and may be zero. A \code{t2} term is tested under
the constraint of the fit, where mgcv uses that of prediction.

A response whose counts are all zero has p-values of 1, and so has a constant gaussian one.
One with no fit has \code{NA}, and does not count in the adjustment.

\code{wald_test} uses the Bayesian covariance, and has as many degrees of freedom as the contrast
has rank. It is conservative for directions that a penalty has shrunk away, so \code{summary} is the
better test of a whole smooth.
}
\value{
\item{summary}{a data frame with a row for each \code{response} and \code{term}: its \code{edf}, the
  reference \code{df}, the \code{statistic} (chi-squared, or F where the scale is estimated), the
  \code{p_value} and \code{p_adjusted}.}
\item{wald_test}{the same for each response, with the \code{estimate} and \code{se} of a contrast of
  one row.}
\item{predict}{a matrix with a column for each response, or a list of two, \code{fit} and
  \code{se.fit}. For \code{"lpmatrix"}, the model matrix that all share.}
\item{fitted}{a matrix of means. Unlike predictions, they include the argument \code{offset}.}
\item{vcov}{an array with a square for each response.}
\item{as.data.frame}{a row for each response, with its status, rows in use, total edf, parameters,
  scale, score and deviance.}
\item{x[[i]]}{that response's \code{\link{gamnum_gam}}, made when it is asked for, at the parameters
  that the batch chose. A missing value is a row of zero weight there, with the first known value
  as its \code{y}.}
\item{x[i]}{the fits of those responses alone.}
}
\references{
Wood, S. N. (2013). On p-values for smooth components of an extended generalized additive model.
\emph{Biometrika} 100, 221--228.

Wood, S. N. (2013). A simple test for random effects in regression models. \emph{Biometrika} 100,
1005--1010.
}
\examples{
fits <- fit_gams(~ factor(am) + s(wt, k = 5), mtcars[c("mpg", "hp", "qsec")], data = mtcars)
as.data.frame(fits)
summary(fits)
wald_test(fits, "factor(am)")
predict(fits, data.frame(am = 1, wt = 2:3), se.fit = TRUE)
plot(fits[["mpg"]])
}
