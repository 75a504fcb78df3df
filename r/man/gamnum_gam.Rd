\name{gamnum_gam}
\alias{gamnum_gam}
\alias{ranef}
\alias{ranef.gamnum_gam}
\alias{vcov.gamnum_gam}
\title{Methods for a Fitted Generalized Additive Model}
\description{
  For a fit from \code{\link{fit_gam}}, \code{print}, \code{summary}, \code{coef}, \code{vcov},
  \code{fitted}, \code{residuals}, \code{logLik}, \code{AIC}, \code{predict}, \code{plot} and
  \code{anova} take the arguments that they do in \pkg{mgcv}. \code{ranef} gives its random effects.
}
\usage{
\method{ranef}{gamnum_gam}(object, ...)
\method{vcov}{gamnum_gam}(object, sandwich = FALSE, freq = FALSE, dispersion = NULL,
     unconditional = FALSE, ..., columns = NULL)
}
\arguments{
  \item{object}{a fit.}
  \item{sandwich, freq, dispersion, unconditional, \dots}{as in \code{\link[mgcv]{vcov.gam}}.}
  \item{columns}{the block that is wanted: numbers of coefficients, or names of coefficients and
    terms, such as \code{"s(x)"}. By default, all.}
}
\details{
  Functions such as \code{\link[mgcv]{gam.check}}, \code{\link[mgcv]{concurvity}} and
  \code{\link[mgcv]{gam.vcomp}} take a fit, and so do \pkg{broom}, \pkg{emmeans}, \pkg{gratia},
  \pkg{insight}, \pkg{marginaleffects} and \pkg{sandwich}. \pkg{marginaleffects} warns that it does
  not know arguments such as \code{exclude} for this class, but passes them on. Methods for linear
  models that would ignore the penalties, such as \code{drop1}, give an error. So does
  \code{confint}, unless \pkg{gratia} is loaded. But a fit from \code{\link{routed_gam}} passes these
  on to R's own methods, as \pkg{mgcv}'s fits do. The fields \code{gamnum} and \code{gamnum.format} are
  private.
}
\value{
  \code{ranef}, which is \pkg{nlme}'s generic, gives a data frame with a row for each coefficient of
  the \code{bs = "re"} terms: its \code{term}, \code{level}, \code{effect} and standard error
  \code{se}. That is from \code{Vp}, so unlike \pkg{lme4}'s it includes the uncertainty of the other
  coefficients. \code{vcov} gives a matrix.
}
\section{Large models}{
  With up to 2000 coefficients, every figure is computed as \pkg{mgcv} defines it. With more, the
  cheaper methods below may be used. \code{summary} names them, in its output and in its field
  \code{methods}.

  \code{AIC}, \code{edf2} and \code{Vc} allow for the choice of smoothing parameters to first order
  (Kass and Steffey 1989), which leaves out the second term of Wood, Pya and Saefken (2016). A
  message says so when \code{edf2} is computed.

  To fit a factor with many levels, gamnum \emph{eliminates} its coefficients from the equations one
  level at a time. Such a fit keeps factors of its covariance in place of the whole matrix, so its
  methods take time and memory in proportion to the levels. Then:
  \itemize{
    \item A random effect, or any wholly penalized term, with over 1000 eliminated coefficients is
      tested by the sum of their squared z-scores, and \code{Ref.df} counts them. So is one with over
      2000 coefficients in any fit. The null distribution of Wood (2013) is approximated by a scaled
      chi-squared, whose two moments come from 8 to 64 products with the covariance.
    \item A smaller random effect has \pkg{mgcv}'s test. But where several random effects are
      eliminated together, as nested factors are, it may have the Wald statistic with its exact null
      distribution.
    \item The Wald test of a parametric term of over 1000 columns is found by conjugate gradients.
    \item The smooth for each level of an eliminated \code{by} factor is tested as an ordinary
      smooth, even if it is wholly penalized.
    \item \code{Vp}, \code{Ve}, \code{Vc}, \code{F}, \code{R} and \code{vcov} may have at most 20000
      rows and columns, and \code{type = "lpmatrix"} at most 20000 squared entries. More is an error
      of class \code{"gamnum_too_large"}, even when another package reads them. Ask \code{vcov} for
      the \code{columns} that you need.
    \item In \code{predict}, a new level has no random effect, and makes an \code{fs} or \code{by}
      smooth \code{NA} unless that is excluded. Both give a warning.
    \item \code{summary(freq = TRUE)} has standard errors for the parametric coefficients alone.
    \item Of columns that determine each other, the one that is dropped need not be the last.
  }
}
\section{Fields that are computed when first read}{
  A fit computes \code{Vc}, \code{edf2}, \code{R}, \code{rV} and \code{db.drho} only when they are first
  read. A large one does the same for \code{Vp}, \code{F}, \code{Ve}, \code{edf1}, \code{hat} and
  \code{outer.info$hess}.
  \code{print}, \code{str} and \code{saveRDS} do not read them, and changing other fields does not
  change them.

  So the first \code{AIC} can be slow. Unless the model is gaussian with the identity link, it takes
  a pass over the data for each smoothing parameter. On large data, call it before \code{gam.vcomp}
  or \code{gam.check}, which read these fields in a way that keeps R from freeing memory meanwhile.
  If the fit came from \code{G} and its model matrix has to be rebuilt, a changed \code{G$X} is an
  error.
}
\section{Saved fits}{
  A fit can be saved with \code{saveRDS}, and read by this or any later release of gamnum. It holds
  the model frame, but no dense model matrix. A large fit has a private copy of the frame, which
  removing \code{model} does not remove.

  From its formula's environment, a fit keeps only the local functions that the formula calls and
  the variables that those use. Global functions are looked up when \code{predict} runs, as for
  \code{\link{lm}}.

  An older saved fit, with no field \code{gamnum.format}, keeps its \code{outer.info$hess}, which
  may be approximate.
}
\section{Ill-conditioned covariances}{
  Separation, a reference level with no events, or a covariate far from its origin gives \code{Vp}
  huge entries that nearly cancel, so standard errors computed from it lose their digits.
  \code{predict}, \code{summary}, \code{anova}, the bands of smooths in \code{plot}, and the
  leverages then use a factor of the Hessian, and stay accurate. Other packages, and
  \code{\link[mgcv]{vis.gam}}, read \code{Vp}. Where their variances may have fewer than about five
  correct digits, \code{fit_gam} gives the warning \code{"gamnum_ill_conditioned"}. A \code{Vp} that
  you put in a fit is used as it is.
}
\references{
  Kass, R. E. and Steffey, D. (1989). Approximate Bayesian inference in conditionally independent
  hierarchical models. \emph{Journal of the American Statistical Association}, 84, 717--726.

  Wood, S. N. (2013). A simple test for random effects in regression models. \emph{Biometrika}, 100,
  1005--1010.

  Wood, S. N., Pya, N. and Saefken, B. (2016). Smoothing parameter and model selection for general
  smooth models. \emph{Journal of the American Statistical Association}, 111, 1548--1563.
}
\examples{
chicks <- transform(ChickWeight, Chick = factor(Chick, ordered = FALSE))
fit <- fit_gam(log(weight) ~ s(Time, k = 5) + s(Chick, bs = "re"), data = chicks)
head(ranef(fit))
vcov(fit, columns = "s(Time)")
predict(fit, data.frame(Time = 10, Chick = "1"), exclude = "s(Chick)", se.fit = TRUE)
}
\keyword{models}
