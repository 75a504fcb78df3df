\name{pirls}
\alias{pirls}
\title{Fit a Penalized GLM on a Model Matrix}
\description{
Minimises the deviance plus \eqn{\sum_k sp_k \beta^T S_k \beta}{sum(sp[k] * b' S[k] b)} by penalized
iteratively reweighted least squares (PIRLS). Smoothing parameters that are not given are chosen by
Laplace-approximate REML, and so are a family's own parameters.
}
\usage{
pirls(x, y, family = gaussian(), penalties = list(), sp = NULL, first = NULL,
      weights = NULL, offset = NULL, start = NULL, tolerance = 1e-10,
      max_iterations = 200)
}
\arguments{
\item{x}{the n by p model matrix. No intercept is added.}
\item{y}{the response. A binomial one may be proportions, logical, a factor whose first level is
  failure, or a matrix of successes and failures. Counts are not checked to be whole, and
  missing values are an error.}
\item{family}{a \code{\link{family}} object, function or name; see below.}
\item{penalties}{a symmetric positive semidefinite matrix, or a list of them. They may overlap.}
\item{sp}{a smoothing parameter for each penalty, or one value for all. Those that are \code{NA} or
  negative are chosen, each on its own; \code{NULL} chooses all.}
\item{first}{the first coefficient of each penalty. Without it, each penalty is p by p.}
\item{weights}{prior weights, or the trials of a binomial proportion. Zero leaves a row out.}
\item{offset}{added to the linear predictor.}
\item{start}{coefficients to start from.}
\item{tolerance}{the fit ends when a step promises less gain than this, relative to the scale.}
\item{max_iterations}{the limit on a fit, and on the search for \code{sp}.}
}
\section{Families}{
These families are built in, and run in C or on a GPU:
\itemize{
\item \code{gaussian}, \code{poisson}, \code{Gamma}, \code{inverse.gaussian}, \code{quasipoisson},
  \code{quasi}, \code{MASS::negative.binomial}, and \pkg{mgcv}'s \code{negbin}, \code{Tweedie},
  \code{nb}, \code{tw} and \code{scat}, with the identity, log, inverse, sqrt, \code{1/mu^2} and
  \code{\link{power}} links;
\item \code{binomial}, \code{quasibinomial} and \pkg{mgcv}'s \code{betar}, with the logit, probit,
  cloglog and cauchit links, and the first two with the log link.
}
Any other family with one linear predictor, such as \pkg{mgcv}'s \code{ocat}, \code{ziP} and
\code{cnorm}, is fitted by calling its functions on blocks of rows, which is slower.
So is an object with another link, or whose functions differ from what its names say.
Its link and variance are differentiated numerically. If \pkg{mgcv} knows no saturated likelihood
\code{ls} for it, REML uses the extended quasi-likelihood. An error in those functions ends the fit
with that error.
}
\value{
A list. H is \eqn{X^T W X}{X'WX} plus the total penalty, at Fisher weights.
\item{coefficients, se}{estimates and their Bayesian standard errors; 0 for a dropped column.}
\item{linear.predictors, fitted.values}{for each row, with the offset. Unlike the family's
  \code{linkinv}, the means are not clipped.}
\item{covariance, logdet}{the inverse of H, not multiplied by \code{scale}, and the
  log-determinant of H.}
\item{edf, coefficient_edf}{effective degrees of freedom, in all and for each coefficient.}
\item{deviance, penalized_deviance}{not divided by \code{scale}.}
\item{scale}{Pearson's estimate if the family has a scale, and otherwise 1.}
\item{rank, dropped}{the number of columns kept, and the indices of the rest.}
\item{saturated}{the number of rows whose mean is at the edge of its range.}
\item{iterations, converged}{how the fit ended.}
\item{sp}{the smoothing parameters.}
\item{theta}{an extended family's parameters, which the result's \code{family} holds too.}
\item{reml, reml_scale, reml_iterations}{the score as mgcv reports it, the scale that minimises it,
  and the sets of \code{sp} tried. They are \code{NA}, \code{NA} and 0 if no parameter was chosen.}
\item{reml_hessian}{the score's Hessian in each \code{log(sp)}, an extended family's parameters as it
  holds them, and then the log of the scale, with zeros for those that are fixed;
  \code{NULL} if no parameter was chosen.}
\item{reml_hessian_is_exact}{\code{FALSE} for a large model whose weights depend on the
  coefficients. Its Hessian is the search's approximation, which may be far off.}
\item{y, prior.weights, family}{as fitted.}
}
\seealso{\code{\link{fit_gam}} for formulas, \code{\link{pirls_many}} for many responses, and
\link{gamnum-conditions} for errors and warnings.}
\examples{
# A rate for each year, with a penalty on the second differences of its logarithm
n <- length(discoveries)
roughness <- crossprod(diff(diag(n), differences = 2))
fit <- pirls(diag(n), as.vector(discoveries), poisson, roughness)
fit[c("sp", "edf")]
}
\keyword{models}
\keyword{regression}
