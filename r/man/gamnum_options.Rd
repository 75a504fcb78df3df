\name{gamnum_options}
\alias{gamnum_options}
\title{The Options in Force}
\description{
Lists gamnum's options, with a line of help on each. Set them with \code{\link{options}}, as in
\code{options(gamnum.device = "cpu")}.
}
\usage{
gamnum_options()
}
\details{
Each call takes an option from \code{\link{options}}, else from its environment variable, else from
the calibration or the default. While a value is invalid, every call fails and names it.

gamnum uses at most two threads unless \code{gamnum.threads} or \env{GAMNUM_THREADS} gives a number.
R's BLAS has its own threads. gamnum holds it to one while several of gamnum's threads are calling it,
and then restores it.

With \code{gamnum.log = "text"}, each call's route is printed where \code{\link{message}} prints.
}
\value{
A data frame of text, with a row for each option and the columns \code{option}, \code{value},
\code{default}, \code{variable} and \code{help}.
}
\examples{
old <- options(gamnum.device = "cpu", gamnum.log = "text")
gamnum_options()[c("option", "value")]
chol_logdet(diag(2))
options(old)
}
\keyword{utilities}
