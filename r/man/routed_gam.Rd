\name{routed_gam}
\alias{routed_gam}
\alias{routed_bam}
\title{Drop-in Replacements for gam and bam}
\description{
  \code{routed_gam} and \code{routed_bam} have exactly the arguments and defaults of the installed
  \code{\link[mgcv]{gam}} and \code{\link[mgcv]{bam}}, so \code{gam <- gamnum::routed_gam} at the
  top of a script is the whole change. gamnum fits what it can, and \pkg{mgcv} fits the rest.
  \code{\link{route_log}(models = TRUE)} says who fitted each model, and why.
}
\usage{
\special{routed_gam(formula, family, data, \dots)}
\special{routed_bam(formula, family, data, \dots)}
}
\arguments{
  \item{formula, family, data, \dots}{those of \code{gam} or \code{bam}. The default criterion is
    theirs too, GCV or fREML, and not that of \code{\link{fit_gam}}.}
}
\value{
  A \code{\link{gamnum_gam}} fit, or whatever \pkg{mgcv} returns. Either way its \code{call} is
  routed again by \code{update}.

  Unlike one from \code{fit_gam}, gamnum's fit has \code{control}, has \pkg{mgcv}'s \code{AIC} and
  \code{sigma}, and passes \code{drop1}, \code{confint} and the like on to R's methods. It has no
  \code{outer.info$grad}. \code{\link[mgcv]{bam.update}} first has \code{bam} fit the same data
  again, at its own speed, and returns \pkg{mgcv}'s fit.
}
\section{What goes to mgcv}{
  \itemize{
    \item What \code{\link{fit_gam}} does not support, such as several linear predictors,
      Cox models, and methods other than \code{"GCV.Cp"}, \code{"REML"}, \code{"ML"} and
      \code{"fREML"}.
    \item A call that gives \code{G}, \code{fit}, \code{in.out}, \code{nei}, \code{rho},
      \code{AR.start}, \code{gam}'s \code{discrete}, \code{bam}'s \code{min.sp}, anything in
      \code{\dots}, or an argument that gamnum does not know, unless it has the default value; and
      an \code{optimizer} other than \code{"outer"}.
    \item What the two would fit differently: rows of zero weight, weights with \code{scat}, and
      more coefficients than rows. For \code{bam} also \code{negbin}, an extended family under GCV,
      and \code{sp} for a discrete tensor product.
    \item A fit that fails, or of which \code{fit_gam} would warn: for no convergence, aliased
      columns, separation, counts that are not whole, or an ignored \code{scale}.
  }
  So errors and warnings are \pkg{mgcv}'s. An interrupt or a time limit ends the call.

  Each argument is evaluated once, unless it draws random numbers, as \code{subset = sample(n, 50)}
  does. \pkg{mgcv} evaluates some arguments several times, so such a call goes to it as written,
  from the same state of the generator. Draw before the call to have gamnum fit the model.
}
\section{Differences from bam}{
  gamnum fits \code{bam}'s model by \code{gam}'s criteria, on bases built from all the rows.
  \itemize{
    \item Unless the model is gaussian with the identity link, \code{bam} applies its criterion, GCV
      too, to each working linear model. gamnum minimises the criterion of the model itself, which
      also chooses an extended family's parameters. The fits then differ by a fraction of a standard
      error, and the scores are not comparable. The scale is Pearson's estimate.
    \item \code{bam} builds its bases and centres its smooths on a sample of \code{chunk.size} rows
      or on rounded covariates, so coefficients and smoothing parameters can differ where
      predictions do not.
    \item Fitted values and the deviance include the argument \code{offset}, as in \code{gam}.
    \item \code{discrete} rounds only what it does in \code{fit_gam}. \code{nthreads} above 1 stands
      for the option \code{gamnum.threads}. \code{chunk.size}, \code{cluster}, \code{gc.level},
      \code{use.chol}, \code{coef} and \code{samfrac} have no effect, so the last draws no sample.
  }
}
\examples{
gam <- routed_gam
fit <- gam(stations ~ s(mag), poisson, quakes)
fit <- update(fit, method = "P-REML")
route_log(models = TRUE)[c("note", "kernel", "reason")]
}
\keyword{models}
\keyword{smooth}
