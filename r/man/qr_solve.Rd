\name{qr_solve}
\alias{qr_solve}
\alias{qr_factor}
\alias{qr_r}
\title{QR Factors and Least Squares}
\description{
Householder QR, without pivoting, of a matrix or of each matrix \code{A[, , k]} of a batch.
}
\usage{
qr_solve(A, b, on_failure = c("error", "na"))
qr_factor(A, on_failure = c("error", "na"))
qr_r(A, on_failure = c("error", "na"))
}
\arguments{
\item{A}{an m by n matrix, or an m by n by k array. \code{qr_solve} needs m to be at least n.}
\item{b}{right-hand sides of m rows, shaped as in \code{\link{chol_solve}}.}
\item{on_failure}{as in \code{\link{chol_solve}}.}
}
\details{
\code{qr_solve} fails with \code{gamnum_rank_deficient} at the first column \code{j} for which
\code{abs(R[j, j])} is at most \code{max(1e-10, m * .Machine$double.eps)}
times the length of \code{A[, j]}. The
condition's \code{pivot} is that column. \code{\link{qr.solve}} gives up sooner, at \code{1e-7}.
For columns that may determine each other, use \code{\link{pirls}}, which drops and names them.
}
\value{
\code{qr_solve} gives the \code{x} that minimises \code{sum((A \%*\% x - b)^2)}.
\code{qr_factor} gives a list of \code{q}, with \code{min(m, n)} orthonormal columns, and the upper
triangular \code{r}. \code{qr_r} gives \code{r} alone, which is faster; the sign of each of its rows
is arbitrary. A batch adds a last dimension.
}
\examples{
X <- model.matrix(~ wt + hp, mtcars)
qr_solve(X, mtcars$mpg)
parts <- qr_factor(X)
max(abs(parts$q \%*\% parts$r - X))
}
\keyword{algebra}
