\name{fit_gam}
\alias{fit_gam}
\title{Fit a Generalized Additive Model from an mgcv Formula}
\description{
  Fits the model of \code{\link[mgcv]{gam}}, by REML unless \code{method} says otherwise.
  \pkg{mgcv} builds the bases and penalties, and gamnum finds the coefficients, the smoothing
  parameters and the family's own parameters, on the CPU or a GPU.
}
\usage{
fit_gam(formula, family = gaussian(), data = list(), weights = NULL,
        offset = NULL, sp = NULL, ..., subset = NULL, na.action,
        knots = NULL, select = FALSE, paraPen = NULL,
        drop.unused.levels = TRUE, drop.intercept = NULL,
        method = "REML", G = NULL, discrete = FALSE, gamma = 1,
        scale = 0, min.sp = NULL, H = NULL, control = list(),
        optimizer = "outer", in.out = NULL, fit = TRUE)
}
\arguments{
  \item{formula}{a formula, which may have \code{\link[mgcv]{s}}, \code{\link[mgcv]{te}},
    \code{\link[mgcv]{ti}}, \code{\link[mgcv]{t2}} and \code{offset} terms. \pkg{mgcv} need not be
    attached.}
  \item{family}{any family with one linear predictor, as an object, a function or a name.
    \code{\link{pirls}} describes how each is fitted.}
  \item{data, weights, subset, na.action}{as in \code{\link[mgcv]{gam}}.}
  \item{offset}{as in \code{gam}: \code{predict} ignores it, but uses an \code{offset} term of the
    formula.}
  \item{sp}{\code{NULL}, or a value for each smoothing parameter in the formula's order. Those
    that are \code{NA} or negative are chosen. A value given within a term wins. With \code{G},
    a value for each element of \code{G$sp}.}
  \item{\dots}{nothing: any other argument is refused.}
  \item{knots, select, paraPen, drop.unused.levels, drop.intercept}{as in \code{gam}.}
  \item{method}{\code{"REML"}, also called \code{"fREML"}; \code{"ML"}; or \code{"GCV.Cp"}, which is
    \code{gam}'s default. That is GCV if the scale is unknown, UBRE if it is known, and REML for an
    extended family. A fit by GCV or UBRE has no \code{Vc} or \code{edf2}.}
  \item{gamma}{above 1, the criterion sees \code{n / gamma} rows and smooths more.}
  \item{scale}{positive if the scale is known, negative if it is unknown, and 0 for the family's
    default. As in \code{gam}, it is ignored for \code{negbin}, and for Poisson and binomial fits by
    REML or ML; a warning says so.}
  \item{min.sp}{for each penalty, a value that is added to its smoothing parameter. A fit's \code{sp}
    and \code{full.sp} leave it out.}
  \item{H}{a fixed penalty matrix, of the order of the coefficients.}
  \item{control}{a list of arguments for \code{\link[mgcv]{gam.control}}, or its result; see below.}
  \item{optimizer}{\code{"outer"}. A second element is ignored.}
  \item{in.out}{a list whose \code{sp} is where the search starts.}
  \item{fit}{\code{FALSE} returns the set-up of \code{mgcv::gam(fit = FALSE)}.}
  \item{G}{such a set-up, in place of the arguments that describe the model. It does not keep
    \code{method}, \code{gamma} or \code{scale}, so give those here.}
  \item{discrete}{whether, with many rows, the covariates of a smooth such as \code{s(x, z)} may be
    rounded so that it can be held compactly. A number gives the bins for each covariate, and
    \code{TRUE} about 10000 points in all. The basis is then built on the rounded values, and every
    smooth uses them. Nothing else is rounded.}
}
\value{
  An object of class \code{"gamnum_gam"}, which inherits from \code{"gam"} and has the fields of
  \code{\link[mgcv]{gamObject}}, except \code{control}, \code{db.drho}, \code{mgcv.conv} and
  \code{rV}. \code{\link{gamnum_gam}} describes its methods. An extended family's estimates are
  \code{fit$family$getTheta(TRUE)}.
}
\section{Control}{
  \tabular{ll}{
    \code{epsilon}, \code{newton$conv.tol} \tab the stricter, relative to its default, scales the
      \code{tolerance} of \code{\link{pirls}}; at the defaults a small model may go on to 1e-12 \cr
    \code{maxit} \tab limits each fit, and the search too \cr
    \code{scale.est}, \code{keepData} \tab as in \code{gam} \cr
    \code{idLinksBases}, \code{scalePenalty} \tab as in \code{gam}; \code{FALSE} forms the whole model
      matrix \cr
    \code{nthreads} \tab above 1, stands for the option \code{gamnum.threads} \cr
    \code{trace} \tab shows the progress at once \cr
    \code{irls.reg}, \code{edge.correct} \tab refused
  }
  The others tune \pkg{mgcv}'s own optimizers, and have no effect.
}
\section{Many rows or levels}{
  From 20000 rows, or about 200 columns for the levels of one term, the model matrix is held as
  compact terms. Unless \code{discrete} allows it no covariate is rounded, and the bases, constraints
  and penalties are still \code{gam}'s. From 20000 rows a basis that is not a cubic spline may be
  interpolated, which moves the linear predictor by less than about 1e-5 of that smooth's size.

  Compact forms exist for factors, numbers and their interactions; the bases \code{cr}, \code{cs},
  \code{cc}, \code{ps}, \code{cp}, \code{bs}, \code{ad}, \code{tp}, \code{ts}, \code{gp} and
  \code{ds} of one covariate, and the last four of several with few distinct points; \code{re};
  \code{mrf} of full rank; \code{te}, \code{ti}, \code{t2}, \code{fs} and \code{sz} of those; and
  \code{by} variables. \pkg{mgcv} makes any other smooth from all the rows, as it may those that
  need side constraints, such as \code{s(x) + te(x, z)}. Such a smooth, or one of matrix covariates,
  keeps its own columns of the matrix, unless its rows repeat.

  Time and memory are linear in the levels for \code{re}, \code{fs}, a factor \code{by} with an
  \code{id}, and a parametric factor under treatment contrasts. A term may have \eqn{10^8} levels,
  counting every combination in an interaction. Such a smooth's \code{S} holds each penalty of order
  over 1000 as a \code{block} and its \code{repeats}, which \code{as.matrix} expands. Smooths
  that share an \code{id} may have 20000 other coefficients between them.

  The whole matrix is formed with \code{G}; for mostly terms that have no compact form; for a smooth
  or a \code{paraPen} with a matrix \code{L}, or a smooth with an offset; for an \code{id} shared by
  smooths of factors or matrices; and for \code{t2} with \code{select}, with side constraints, or
  without the intercept or the main effect of its factor \code{by}. In \code{\link{route_log}}, the
  row whose \code{op} is \code{"design"} has the \code{kernel} \code{"compact"} or \code{"dense"},
  and the \code{reason}.
}
\section{Differences from gam}{
  \itemize{
    \item R's family functions keep a mean at least \code{.Machine$double.eps} from the edge of its
      range, and \code{gam} uses them. Here fitted values, residuals, weights, the scale and the log
      likelihood are not clipped. They differ for an extreme outlier, a response in tiny units, or a
      huge \code{theta}.
    \item Rows of zero weight count for nothing, also in the scale, the residual degrees of freedom,
      GCV and the log likelihood.
    \item In the log likelihood of a \code{Gamma} or inverse gaussian fit, a weight divides the
      scale, as it does in the fit itself. \code{gam} repeats the row instead.
    \item The log likelihood of a gaussian or inverse gaussian fit with a known \code{scale} is at
      that scale. In \code{gam} it then ignores the residuals.
    \item A weight in \code{scat} counts as copies of the row in the covariance and the edf too, where
      \code{gam} leaves it out. An outlier's working residual is Fisher's step, since Newton's points
      away from it.
    \item The deviance residuals of \code{betar} have the sign of the score, and
      their squares sum to the deviance.
    \item \code{quasi} with the variance \code{mu^2} or \code{mu^3} refuses a response of zero, whose
      quasi-deviance is infinite.
    \item The family object that was given is not changed. \code{gam} leaves its estimates in it.
    \item Where the score has several minima, a different one may be found.
    \item An \code{sp} of the wrong length is an error, and \code{NA} in it means a free parameter.
    \item There may be more coefficients than rows.
    \item Of unpenalized columns that determine each other, the last is dropped, as in \code{lm}. A
      warning names it. As in \code{gam}, its coefficient and variance are zero and its test is
      \code{NaN}.
    \item An \code{integer64} variable is converted to double, in \code{newdata} too. Where that would
      merge distinct values, or the variable is reached by an expression such as \code{other$count},
      the error names it.
    \item \code{Vc}, the covariance for \code{unconditional = TRUE}, is in the basis of the
      coefficients for \code{t2} terms too, and keeps its whole correction when columns are dropped.
      \code{gam} leaves \code{H} and \code{min.sp} out of that correction's second-order term, so
      with those its \code{Vc} and \code{AIC} differ a little.
    \item In \code{gam}, rounding decides the signs of an \code{fs} term's columns, and the axes of its
      null space, which have a penalty each. The signs may differ here from 20000 rows, and the axes
      above 100000.
    \item In a compact design whose nested smooths have over 400 columns, \code{ti} terms are taken
      to be independent of smooths of fewer variables, as they are unless the data are degenerate.
    \item \code{sigma} uses the effective degrees of freedom. \code{plot}, \code{vcov} and
      \code{cooks.distance} allow for \code{na.exclude}.
  }
  The REML score is flat in the parameter of a term that is penalized to its null space, so the two
  may report very different large values for it, with the same fit.
}
\section{Errors}{
  What is not supported gives an error of class \code{"gamnum_unsupported"} that names it: other
  methods and arguments, such as NCV and \code{bam}'s \code{rho}; a list of formulas; Cox models and
  families with several linear predictors; \code{paraPen} in a dense model with smooths and linked
  parameters; and a matrix \code{L} that multiplies a penalty by anything but one smoothing
  parameter. \code{\link{pirls}} describes the conditions of the fit itself. Counts that are not
  whole numbers give the warning \code{"gamnum_not_integer"}.
}
\examples{
fit <- fit_gam(Ozone ~ s(Temp) + s(Wind), Gamma("log"), airquality)
summary(fit)
predict(fit, data.frame(Temp = 80, Wind = 10), type = "response", se.fit = TRUE)
plot(fit, pages = 1)

# A negative binomial theta, estimated beside the smoothing parameter
counts <- fit_gam(stations ~ s(mag), mgcv::nb(), quakes)
counts$family$getTheta(TRUE)

# One set-up for several fits
setup <- mgcv::gam(dist ~ s(speed), data = cars, fit = FALSE)
sapply(c(0.01, 1, 100), function(sp) sum(fit_gam(G = setup, sp = sp)$edf))
}
\keyword{models}
\keyword{smooth}
