\name{pirls_many}
\alias{pirls_many}
\title{Fit Many Responses on One Model Matrix}
\description{
Fits each column of \code{y} as \code{\link{pirls}} would, at given smoothing parameters.
}
\usage{
pirls_many(x, y, family = gaussian(), penalties = list(), sp = NULL,
           first = NULL, weights = NULL, offset = NULL, theta = NULL,
           tolerance = 1e-10, max_iterations = 200)
}
\arguments{
\item{x, family, penalties, first, tolerance, max_iterations}{as in \code{\link{pirls}}. The family
  must be a built-in one, and its parameters are not estimated.}
\item{y}{a matrix with a column for each response. Binomial responses are proportions.}
\item{sp}{a value for each penalty, or a matrix with a row for each penalty and a column for each
  response. They are not chosen by REML here.}
\item{weights, offset}{a vector for all responses, or a matrix shaped like \code{y}.}
\item{theta}{for a negative binomial, Tweedie or beta family, a value for each response in place of
  the family's.}
}
\details{
A response that fails, as it does with missing or bad values, does not affect the others. The
warnings \code{gamnum_failed_responses}, \code{gamnum_rank_deficient} and \code{gamnum_separation}
list the responses in their field \code{items}.
}
\value{
A list whose parts mean what they do in \code{\link{pirls}}. Where there is no fit, estimates are
\code{NA} and counts are 0.
\item{coefficients, se}{matrices with a column for each response.}
\item{edf, deviance, penalized_deviance, logdet, scale, rank}{vectors.}
\item{saturated, iterations, converged}{vectors too.}
\item{status}{\code{"ok"}, \code{"not_converged"}, \code{"not_finite"} or
  \code{"invalid_argument"}.}
\item{family}{the family object.}
}
\examples{
x <- model.matrix(~ poly(month, 4), data.frame(month = 1:12))
passengers <- matrix(AirPassengers, 12, dimnames = list(NULL, 1949:1960))
fits <- pirls_many(x, passengers, poisson, diag(4), sp = 10, first = 2)
fits$edf
}
\keyword{models}
\keyword{regression}
