\name{fit_gam}
\alias{fit_gam}
\title{Fit a Generalized Additive Model from an mgcv Formula}
\description{
  Fits the model of \code{\link[mgcv]{gam}(method = "REML")}. \pkg{mgcv} builds the bases and
  penalties, and gamnum finds the coefficients and smoothing parameters, on the CPU or a GPU.
}
\usage{
fit_gam(formula, family = gaussian(), data = list(), weights = NULL,
        offset = NULL, sp = NULL, ..., subset = NULL, na.action,
        knots = NULL, select = FALSE, paraPen = NULL,
        drop.unused.levels = TRUE, drop.intercept = NULL,
        method = "REML", G = NULL)
}
\arguments{
  \item{formula}{a formula, which may have \code{\link[mgcv]{s}}, \code{\link[mgcv]{te}},
    \code{\link[mgcv]{ti}}, \code{\link[mgcv]{t2}} and \code{offset} terms. \pkg{mgcv} need not be
    attached.}
  \item{family}{a family that \code{\link{pirls}} supports, as an object, a function or a name.}
  \item{data, weights, subset, na.action}{as in \code{\link[mgcv]{gam}}.}
  \item{offset}{as in \code{gam}: \code{predict} ignores it, but uses an \code{offset} term of the
    formula.}
  \item{sp}{\code{NULL}, or a value for each smoothing parameter in the formula's order. REML
    chooses those that are \code{NA} or negative. A value given within a term wins. With \code{G},
    a value for each element of \code{G$sp}.}
  \item{\dots}{nothing: any other argument, such as \code{gamma}, \code{scale}, \code{min.sp},
    \code{H} or \code{control}, is refused.}
  \item{knots, select, paraPen, drop.unused.levels, drop.intercept}{as in \code{gam}.}
  \item{method}{\code{"REML"} alone.}
  \item{G}{a set-up from \code{mgcv::gam(fit = FALSE)}, in place of every argument but \code{sp}.}
}
\value{
  An object of class \code{"gamnum_gam"}, which inherits from \code{"gam"} and has the fields of
  \code{\link[mgcv]{gamObject}}, except \code{control}, \code{data}, \code{db.drho},
  \code{mgcv.conv} and \code{rV}. So \code{print}, \code{summary}, \code{coef}, \code{vcov},
  \code{fitted}, \code{residuals}, \code{logLik}, \code{AIC}, \code{predict}, \code{plot} and
  \code{anova} are those of \pkg{mgcv}, and functions such as \code{\link[mgcv]{gam.check}},
  \code{\link[mgcv]{concurvity}} and \code{\link[mgcv]{gam.vcomp}} take it. Methods for linear models
  that would ignore the penalties, such as \code{drop1} and \code{confint}, give an error.

  The fields \code{R}, \code{F}, \code{Ve}, \code{Vc}, \code{edf1}, \code{edf2}, \code{hat} and
  \code{aic} are computed when \code{$} or \code{[[} first reads them, and then kept.
  \code{names} does not list them, and they are made from the other fields, so read them before
  changing or removing those. \code{hat}, and under a link that is not canonical \code{Vc} and
  \code{edf2}, rebuild the model matrix from the frame, and are an error if \code{G$X} was changed.
  The field \code{gamnum} is private.

  A fit holds the model frame but not the model matrix. It can be saved with \code{saveRDS}, and
  read by this or any later release of gamnum.
}
\section{Differences from gam}{
  \itemize{
    \item Unless the model is gaussian with the identity link, the score's Hessian in the log
      smoothing parameters is approximate. So are the figures made from it: the degrees of freedom
      of \code{logLik} and \code{AIC}, the covariance for \code{unconditional = TRUE}, and the
      intervals of \code{gam.vcomp}. The first two may differ by up to about a tenth.
    \item Where the score has several minima, a different one may be found.
    \item An \code{sp} of the wrong length is an error, and \code{NA} in it means a free parameter.
    \item There may be more coefficients than rows.
    \item Of columns that determine each other, a different one may be dropped. The warning names
      it, and its coefficient is zero.
    \item The log likelihood of a gaussian fit leaves out rows of zero weight, and so is finite.
      As in \code{gam}, such rows still count in the scale's and the residual degrees of freedom:
      use \code{subset} to leave them out of those.
    \item \code{Vc}, the covariance for \code{unconditional = TRUE}, is in the basis of the
      coefficients for \code{t2} terms too, and keeps its whole correction when columns are dropped.
    \item \code{sigma} uses the effective degrees of freedom. \code{plot}, \code{vcov} and
      \code{cooks.distance} allow for \code{na.exclude}.
  }
  The REML score is flat in the parameter of a term that is penalized to its null space, so the two
  may report very different large values for it, with the same fit.
}
\section{Errors}{
  What is not supported gives an error of class \code{"gamnum_unsupported"} that names it: other
  methods and arguments, a list of formulas, extended and quasi families, \code{paraPen} in a model
  with smooths and linked parameters, and a matrix \code{L} that multiplies a penalty by anything but
  one smoothing parameter. \code{\link{pirls}} describes the conditions of the fit itself. Counts
  that are not whole numbers give the warning \code{"gamnum_not_integer"}.
}
\references{
  Wood, S. N., Pya, N. and Saefken, B. (2016). Smoothing parameter and model selection for general
  smooth models. \emph{Journal of the American Statistical Association}, 111, 1548--1563.
}
\examples{
fit <- fit_gam(Ozone ~ s(Temp) + s(Wind), Gamma("log"), airquality)
summary(fit)
predict(fit, data.frame(Temp = 80, Wind = 10), type = "response", se.fit = TRUE)
plot(fit, pages = 1)

# One set-up for several fits
setup <- mgcv::gam(dist ~ s(speed), data = cars, fit = FALSE)
sapply(c(0.01, 1, 100), function(sp) sum(fit_gam(G = setup, sp = sp)$edf))
}
\keyword{models}
\keyword{smooth}
