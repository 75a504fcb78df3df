\name{eigen_factor}
\alias{eigen_factor}
\alias{eigen_values}
\title{Symmetric Eigendecompositions}
\description{
Eigenvalues and eigenvectors of a symmetric matrix, or of each matrix \code{A[, , k]} of a batch.
}
\usage{
eigen_factor(A, check_symmetry = TRUE, on_failure = c("error", "na"))
eigen_values(A, check_symmetry = TRUE, on_failure = c("error", "na"))
}
\arguments{
\item{A}{an n by n matrix, or an n by n by k array.}
\item{check_symmetry}{if \code{TRUE}, an item fails when \code{A[i, j]} and \code{A[j, i]} differ by
  more than \code{1e-10} times its largest entry. If \code{FALSE}, only the upper triangle is read.}
\item{on_failure}{as in \code{\link{chol_solve}}.}
}
\value{
\code{eigen_values} gives the eigenvalues in decreasing order, as \code{\link{eigen}} does.
\code{eigen_factor} gives a list of those \code{values} and of \code{vectors}, whose columns are
orthonormal and have arbitrary signs. A batch adds a last dimension.
}
\examples{
eigen_factor(cor(USArrests))
eigen_values(simplify2array(lapply(split(iris[1:4], iris$Species), cov)))
}
\keyword{algebra}
