\name{gamnum-package}
\alias{gamnum-package}
\alias{gamnum}
\alias{gamnum-conditions}
\title{Fast Generalized Additive Models on the CPU or a GPU}
\description{
gamnum fits \pkg{mgcv}'s models to large data, and factors matrices one at a time or in batches.
Each step runs on the CPU or on an NVIDIA GPU, whichever should be faster. No GPU is needed.
\code{vignette("gamnum")} is a short tour.
}
\details{
\tabular{ll}{
\code{\link{fit_gam}} \tab a GAM from a formula \cr
\code{\link{routed_gam}}, \code{\link{routed_bam}} \tab replacements for \pkg{mgcv}'s \code{gam} and
  \code{bam} in an existing script \cr
\code{\link{fit_gams}} \tab one GAM for each column of a matrix \cr
\code{\link{pirls}}, \code{\link{pirls_many}} \tab penalized fits on a model matrix \cr
\code{\link{chol_solve}}, \code{\link{qr_solve}}, \code{\link{eigen_factor}} \tab factorizations of
  a matrix or a batch \cr
\code{\link{route_log}}, \code{\link{gamnum_options}}, \code{\link{doctor}} \tab where calls run
}

An interrupt stops a fit after its current iteration. A factorization runs to its end.

CUDA does not survive a fork. Once the parent has loaded it, workers of
\code{\link[parallel]{mclapply}} compute on the CPU, unless the option \code{gamnum.device} is
\code{"gpu"}, which is then an error.
}
\section{Conditions}{
Errors inherit from \code{gamnum_error} and warnings from \code{gamnum_warning}. The first class is
\code{gamnum_} and one of these:
\tabular{ll}{
\code{invalid_argument} \tab a wrong type, shape or value \cr
\code{unsupported} \tab a model that gamnum does not fit, or a call that a forced GPU cannot run \cr
\code{not_finite} \tab \code{NA}, \code{NaN} or infinity in the input, or overflow \cr
\code{not_symmetric}, \code{not_positive_definite} \tab a matrix that must be so \cr
\code{rank_deficient} \tab columns that determine each other; a fit drops them and warns \cr
\code{not_converged} \tab an error, or a warning if there is a last iterate to return \cr
\code{separation} \tab a warning that fitted means are at the edge of their range \cr
\code{ill_conditioned} \tab a warning that other packages' standard errors may be inaccurate \cr
\code{not_integer} \tab a warning that counts are not whole numbers \cr
\code{failed_responses} \tab a warning that some of many responses have no fit \cr
\code{no_gpu}, \code{device_fault} \tab the GPU was demanded and could not do the work \cr
\code{out_of_memory}, \code{too_large}, \code{io_error} \tab a limit of the machine
}
An error about the values given to a fit has the field \code{operand}, such as \code{"y"} or
\code{"X"}, and \code{row} if one row is at fault. \code{\link{fit_gam}} counts the rows that
\code{subset} and \code{na.action} have left, and adds \code{row_name}, the row's name in the data.
}
\section{Linking to gamnum}{
Put \code{gamnum} under \code{LinkingTo} and \code{Imports}, include \file{<gamnum.h>}, and call
\code{gamnum_import()} from your package's \code{R_init_} function. Then call the C functions that
\code{system.file("include/gamnum/api.h", package = "gamnum")} describes. A compiled package keeps
working with later releases, and \code{gamnum_import()} is an error if the installed gamnum is too old.
Define \code{R_NO_REMAP} to read a fit's \code{warning}, which R's headers otherwise rename.

A context made on R's thread starts from the R options in force. Where R has its own LAPACK,
which lacks single precision, calls on floats that need it return \code{GAMNUM_UNSUPPORTED}.
}
\examples{
tryCatch(
  chol_factor(matrix(1, 2, 2)),
  gamnum_not_positive_definite = function(e) e$pivot
)
}
\keyword{package}
