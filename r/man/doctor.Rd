\name{doctor}
\alias{doctor}
\alias{warm_up}
\alias{calibrate_routes}
\title{Inspect and Prepare the Machine}
\description{
\code{doctor} prints what gamnum finds: the BLAS, the GPUs, the calibration and the options, with
advice where something is amiss.

\code{warm_up} starts CUDA now. That takes about half a second, which gamnum otherwise spends only
once the GPU would have saved as much.

\code{calibrate_routes} times the CPU against the GPU, in under a minute, and saves the sizes from
which the GPU is faster in \code{tools::R_user_dir("gamnum", "config")}. Until there is a file there,
the one of the \command{gamnum} command is read. Later sessions with the same hardware and BLAS
take those sizes as defaults.
}
\usage{
doctor()
warm_up()
calibrate_routes()
}
\details{
Without a usable GPU, \code{warm_up} and \code{calibrate_routes} signal the error \code{gamnum_no_gpu}.
}
\value{
Invisibly: the lines of the report from \code{doctor}, \code{NULL} from \code{warm_up}, and
\code{\link{gamnum_options}()} from \code{calibrate_routes}.
}
\examples{
doctor()
tryCatch(warm_up(), gamnum_no_gpu = conditionMessage)
}
\keyword{utilities}
