\name{fit_gam}
\alias{fit_gam}
\title{Fit a Generalized Additive Model from an mgcv Formula}
\description{
  Fits the model of \code{\link[mgcv]{gam}}, by REML unless \code{method} says otherwise.
  \pkg{mgcv} builds the bases and penalties, and gamnum finds the coefficients, the smoothing
  parameters and the family's own parameters, on the CPU or a GPU. In an interactive session, a
  fit that takes over two seconds shows its progress.
}
\usage{
fit_gam(formula, family = gaussian(), data = list(), weights = NULL,
        offset = NULL, sp = NULL, ..., subset = NULL, na.action,
        knots = NULL, select = FALSE, paraPen = NULL,
        drop.unused.levels = TRUE, drop.intercept = NULL,
        method = "REML", G = NULL, discrete = FALSE, gamma = 1,
        scale = 0, min.sp = NULL, H = NULL, control = list(),
        in.out = NULL, fit = TRUE)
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
  \item{\dots}{not used. Any other argument is an error.}
  \item{knots, select, paraPen, drop.unused.levels, drop.intercept}{as in \code{gam}.}
  \item{method}{\code{"REML"}, also called \code{"fREML"}; \code{"ML"}; or \code{"GCV.Cp"}, which is
    \code{gam}'s default. The last means GCV if the scale is unknown, UBRE if it is known, and REML for an
    extended family. A fit by GCV or UBRE has no \code{Vc}, \code{edf2} or \code{outer.info$hess}.}
  \item{gamma}{a value above 1 gives smoother fits, as if there were \code{n / gamma} rows.}
  \item{scale}{positive if the scale is known, negative if it is unknown, and 0 for the family's
    default. As in \code{gam}, it is ignored for \code{negbin}, and for Poisson and binomial fits by
    REML or ML; a warning says so.}
  \item{min.sp}{for each penalty, a value that is added to its smoothing parameter. A fit's \code{sp}
    and \code{full.sp} leave it out.}
  \item{H}{a fixed penalty matrix, of the order of the coefficients.}
  \item{control}{a list of arguments for \code{\link[mgcv]{gam.control}}, or its result; see below.}
  \item{in.out}{a list whose \code{sp} is where the search starts.}
  \item{fit}{\code{FALSE} returns the set-up of \code{mgcv::gam(fit = FALSE)}.}
  \item{G}{such a set-up, in place of the arguments that describe the model. It does not keep
    \code{method}, \code{gamma} or \code{scale}, so give those here.}
  \item{discrete}{whether the covariates of a smooth such as \code{s(x, z)} may be rounded, which
    saves time and memory with many rows and changes the model a little. A number gives the values
    to keep for each covariate, and \code{TRUE} about 10000 points in all. Every smooth then uses the
    rounded covariates, and no others are rounded.}
}
\value{
  An object of class \code{"gamnum_gam"}, which inherits from \code{"gam"} and has the fields of
  \code{\link[mgcv]{gamObject}}, except \code{control}, \code{mgcv.conv} and
  \code{outer.info$grad}. \code{\link{gamnum_gam}} describes its methods. An extended family's estimates are
  \code{fit$family$getTheta(TRUE)}.
}
\section{Control}{
  \tabular{ll}{
    \code{epsilon}, \code{newton$conv.tol} \tab whichever is smaller, relative to its default,
      multiplies the \code{tolerance} of \code{\link{pirls}} by that ratio \cr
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
  From 20000 rows, or about 200 columns for the levels of one term, the model matrix is not formed.
  Each term is kept in a \emph{compact} form instead, as a small table and each row's place in it.
  The bases, constraints and penalties are still \code{gam}'s.

  A basis that is not a cubic spline, such as the default one, is then interpolated if its covariate
  has over 1000 distinct values. That usually moves the linear predictor by less than 1e-5. With far
  outliers in the covariate it has moved it by 1e-4, and by 3e-3 at \code{m = 3}.

  These terms have a compact form, with or without a \code{by} variable:
  \itemize{
    \item factors, numbers and their interactions, \code{re}, and \code{mrf} of full rank;
    \item the bases \code{cr}, \code{cs}, \code{cc}, \code{ps}, \code{cp}, \code{bs}, \code{ad},
      \code{tp}, \code{ts}, \code{gp} and \code{ds} of one covariate;
    \item the last four of several covariates, if their distinct points number at most 65536 and at
      most half the rows (see \code{discrete});
    \item \code{te}, \code{ti}, \code{t2}, \code{fs} and \code{sz} of those.
  }
  Any other term keeps its own columns of the model matrix, as may nested smooths such as
  \code{s(x) + te(x, z)}.

  Time and memory are linear in the levels for \code{re}, \code{fs}, a factor \code{by} with an
  \code{id}, and a parametric factor under treatment contrasts. A term may have \eqn{10^8} levels,
  counting every combination in an interaction. In such a smooth's \code{S}, a penalty of order over
  1000 is a \code{block} with its number of \code{repeats}, which \code{as.matrix} expands. Smooths
  that share an \code{id} may have 20000 other coefficients between them.

  The whole model matrix is still formed in the cases below. In \code{\link{route_log}}, the row
  whose \code{op} is \code{"design"} says which form a large model got, and why.
  \itemize{
    \item \code{G} is given, or most columns belong to terms with no compact form.
    \item A smooth or a \code{paraPen} has a matrix \code{L}, or a smooth has an offset.
    \item Smooths of factors or of matrices share an \code{id}.
    \item A \code{t2} term comes with \code{select}, is nested with another smooth, or lacks the
      intercept or the main effect of its factor \code{by}.
  }
}
\section{Differences from gam}{
  These can show in any model:
  \itemize{
    \item Where the score has several minima, either program may find the lower one. The score is
      also flat for a term that is penalized to its null space, so the two may report very different
      large values of its \code{sp} for the same fit.
    \item For a gaussian model by GCV with an \code{sp} above about \code{exp(20)}, rounding can spoil
      \code{gam}'s score and edf, but not gamnum's.
    \item R's family functions, which \code{gam} uses, keep a mean at least
      \code{.Machine$double.eps} from the edge of its range. gamnum does not, so its results differ
      for an extreme outlier, a response in tiny units, or a huge \code{theta}.
    \item Rows of zero weight count for nothing, even in the scale, the residual degrees of freedom,
      GCV and the log likelihood.
    \item Of unpenalized columns that determine each other, the last is dropped, as in \code{lm}, and
      a warning names it. As in \code{gam}, its coefficient and variance are zero.
    \item There may be more coefficients than rows, and an \code{sp} of the wrong length is an error.
    \item An \code{integer64} variable is converted to double. That is an error if it would merge
      distinct values, or if the formula reaches it by an expression such as \code{other$count}.
    \item \code{sigma} uses the effective degrees of freedom. \code{plot}, \code{vcov} and
      \code{cooks.distance} allow for \code{na.exclude}.
  }
  These concern particular families:
  \itemize{
    \item The family object that you give is not changed, where \code{gam} leaves its estimates in it.
    \item In the log likelihood of a \code{Gamma} or inverse gaussian fit, a weight divides the
      scale, as it does in the fit itself. \code{gam} repeats the row instead.
    \item The log likelihood of a gaussian or inverse gaussian fit with a known \code{scale} uses
      that scale. In \code{gam} it then ignores the residuals.
    \item A weight in \code{scat} counts in the covariance and the edf too, where \code{gam} leaves it
      out. An outlier's working residual uses Fisher's weight, since Newton's is negative.
    \item The deviance residuals of \code{betar} have the sign of the score, and their squares sum to
      the deviance.
    \item \code{quasi} with the variance \code{mu^2} or \code{mu^3} refuses a response of zero, whose
      quasi-deviance is infinite.
  }
  These concern particular terms:
  \itemize{
    \item \code{Vc}, the covariance for \code{unconditional = TRUE}, is in the basis of the
      coefficients for \code{t2} terms too, and keeps its whole correction when columns are dropped.
      It also allows fully for \code{H} and \code{min.sp}, so with those \code{AIC} differs a little.
    \item In \code{gam}, rounding decides the signs of an \code{fs} term's columns and the axes of its
      null space. The signs may differ here from 20000 rows, and the axes above 100000.
    \item If compact nested smooths have over 400 columns, \code{ti} terms are assumed to be
      independent of smooths of fewer variables, as they are unless the data are degenerate.
  }
}
\section{Errors}{
  What gamnum cannot fit gives an error of class \code{"gamnum_unsupported"} that names it:
  \itemize{
    \item other methods and arguments, such as NCV and \code{bam}'s \code{rho};
    \item a list of formulas, Cox models, and families with several linear predictors;
    \item a matrix \code{L} that multiplies a penalty by anything but one smoothing parameter;
    \item \code{paraPen} beside smooths and linked smoothing parameters, unless the terms are compact.
  }
  \code{\link{routed_gam}} hands such models to \pkg{mgcv}.
  \link{gamnum-conditions} lists the other errors and the warnings.
}
\examples{
fit <- fit_gam(Ozone ~ s(Temp) + s(Wind), Gamma("log"), airquality)
summary(fit)
predict(fit, data.frame(Temp = 80, Wind = 10), type = "response", se.fit = TRUE)
plot(fit, pages = 1)

# A negative binomial theta, estimated beside the smoothing parameter
counts <- fit_gam(stations ~ s(mag, bs = "cr"), mgcv::nb(), quakes)
counts$family$getTheta(TRUE)

# One set-up for several fits
setup <- mgcv::gam(dist ~ s(speed), data = cars, fit = FALSE)
sapply(c(0.01, 1, 100), function(sp) sum(fit_gam(G = setup, sp = sp)$edf))
}
\keyword{models}
\keyword{smooth}
