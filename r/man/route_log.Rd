\name{route_log}
\alias{route_log}
\alias{explain_route}
\title{Where Calls Ran, or Would Run, and Why}
\description{
\code{route_log} lists this process's latest 1000 routed calls. A fit makes several in each
iteration. It also has a row for each of the latest 1000 models given to \code{\link{routed_gam}} or
\code{routed_bam}. \code{explain_route} gives the route that a call would take now, without
running it.
}
\usage{
route_log(clear = FALSE, models = FALSE)
explain_route(op, rows, cols = rows, count = 1, nrhs = 1)
}
\arguments{
\item{clear}{whether to empty the log after reading it.}
\item{models}{whether to list the models alone.}
\item{op}{the name of a factorization function, \code{"pirls"} or \code{"fit_gam"} for one
  iteration, \code{"pirls_many"}, \code{"fit_gams"}, or an \code{op} from the log.}
\item{rows, cols, count}{the shape of the matrix, and the number of items or responses.}
\item{nrhs}{the number of right-hand sides.}
}
\value{
A data frame with a row for each call, oldest first.
\item{op, rows, cols, count, nrhs, flops}{the work.}
\item{backend, devices}{\code{"cpu"} or \code{"gpu"}, and the GPUs used.}
\item{rule, reason}{what decided the route, as a word and as a sentence.}
\item{gate, gate_value}{the option that gates this call.}
\item{bytes_to_device, bytes_from_device}{the transfers.}
Only the log has these:
\item{id}{counts the calls, so that a gap shows how many were forgotten.}
\item{kernel, precision, note}{the method, and any change of it.}
\item{fell_back}{whether the GPU was tried and the CPU finished.}
\item{seconds, status}{how the call went.}
The \code{op} \code{"design"} says how a large model's matrix is held, and \code{"careful_fits"}
counts the responses of \code{\link{fit_gams}} that were fitted one by one.

A model's row follows its steps. Its \code{op} is \code{"gam"} or \code{"bam"}, \code{kernel} is who
fitted it, \code{"gamnum"} or \code{"mgcv"}, \code{reason} says why, and \code{note} is the formula.
The \code{status} is \code{"ok"}, or \code{"stopped"} after an error or an interrupt.
}
\seealso{\code{\link{gamnum_options}}}
\examples{
x <- chol_solve(diag(3), 1:3)
tail(route_log(), 1)[c("op", "backend", "reason")]
explain_route("chol_solve", 100)$reason
}
\keyword{utilities}
