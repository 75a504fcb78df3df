\name{chol_solve}
\alias{chol_solve}
\alias{chol_factor}
\alias{chol_backsolve}
\alias{chol_inverse}
\alias{chol_logdet}
\title{Cholesky Factors, Solves, Inverses and Log-Determinants}
\description{
Work on a symmetric positive definite matrix, or on each matrix \code{A[, , k]} of a batch.
\code{chol_factor} and \code{chol_solve} also take a list of matrices whose orders differ.
}
\usage{
chol_solve(A, b, check_symmetry = TRUE, on_failure = c("error", "na"))
chol_factor(A, check_symmetry = TRUE, on_failure = c("error", "na"))
chol_backsolve(R, b, on_failure = c("error", "na"))
chol_inverse(A, check_symmetry = TRUE, on_failure = c("error", "na"))
chol_logdet(A, check_symmetry = TRUE, on_failure = c("error", "na"))
}
\arguments{
\item{A}{an n by n matrix, or an n by n by k array; double, integer or logical. For
  \code{chol_factor} and \code{chol_solve}, it may be a list of square matrices.}
\item{R}{an upper triangular factor or an array of them, as from \code{chol_factor} or
  \code{\link{chol}} without pivoting. Only the upper triangle is read.}
\item{b}{for a matrix, a vector or an n by r matrix. For a batch, one vector for all items, an n by
  k matrix with a column for each, or an n by r by k array. For a list, a list with a vector or a
  matrix for each item, all with the same number of columns.}
\item{check_symmetry}{if \code{TRUE}, an item fails when \code{A[i, j]} and \code{A[j, i]} differ by
  more than \code{1e-10 * sqrt(A[i, i] * A[j, j])}. If \code{FALSE}, only the upper triangle is
  read, as \code{\link{chol}} does, which saves a pass over \code{A}.}
\item{on_failure}{\code{"error"}, or \code{"na"} to get \code{NA} for the items that fail and the
  results of the others.}
}
\value{
\code{chol_factor} gives the upper triangular \code{R} with \code{crossprod(R)} equal to \code{A}.
\code{chol_solve} gives \code{solve(A, b)}, and \code{chol_backsolve} the same from \code{R}.
\code{chol_inverse} gives \code{solve(A)}, and \code{chol_logdet} gives \code{log(det(A))}.

Names are as in \code{\link{chol}} and \code{\link{solve}}. A batch adds a last dimension, named as
that of \code{A}. A list gives a list with the same names.
}
\section{Failures}{
The error has the class \code{gamnum_not_positive_definite}, \code{gamnum_not_finite} or
\code{gamnum_not_symmetric}. Its fields \code{item} and \code{pivot} describe the first item that
failed, and \code{failures} is a data frame of \code{item}, \code{status} and \code{pivot} for all.
With \code{on_failure = "na"}, that data frame is the result's attribute \code{"failures"}, which is
absent if nothing failed.
}
\seealso{\code{\link{qr_solve}}, \code{\link{eigen_factor}}, \code{\link{route_log}}}
\examples{
A <- cov(mtcars[1:3])
chol_solve(A, 1:3)
chol_backsolve(chol_factor(A), 1:3)

batch <- simplify2array(lapply(split(iris[1:4], iris$Species), cov))
chol_logdet(batch)
batch[, , 2] <- 1
chol_logdet(batch, on_failure = "na")

blocks <- list(two = cov(cars), four = cov(iris[1:4]))
chol_solve(blocks, list(1:2, 1:4))
}
\keyword{algebra}
