# The coefficients, penalties and smoothing parameters of a compact set-up, in gam()'s layout.

# Adds the smooths' coefficients to a set-up.
with_smooths <- function(setup, smooths) {
  widths <- vapply(smooths, function(smooth) ncol(smooth$X), 0L)
  lasts <- setup$nsdf + cumsum(as.double(widths))
  prefixes <- paste0(vapply(smooths, `[[`, "", "label"), ".", recycle0 = TRUE)
  setup$term.names <- c(setup$term.names, paste0(rep(prefixes, widths), sequence(widths)))
  setup$min.edf <- setup$nsdf + sum(unlist(lapply(smooths, `[[`, "null.space.dim")))
  setup$smooth <- .mapply(function(smooth, first, last) {
    smooth$X <- NULL
    smooth$first.para <- first
    smooth$last.para <- last
    smooth
  }, list(smooths, lasts - widths + 1, lasts), NULL)
  setup
}

# A smooth's parameters, all free, under the names of its penalties.
free_parameters <- function(smooth) {
  count <- length(smooth[["S"]])
  suffixes <- if (is.null(names(smooth[["S"]]))) seq_len(count) else names(smooth$S)
  if (count > 0) stats::setNames(rep(-1, count), paste0(smooth$label, if (count > 1) suffixes))
}

asked_parameters <- function(smooth) {
  count <- length(smooth[["S"]])
  asked <- if (is.null(smooth[["sp"]]) || count == 0) rep(-1, count) else smooth[["sp"]]
  if (length(asked) != count) stay_dense(smooth$label, " has the wrong number of parameters")
  asked
}

# The penalties that `paraPen` asks for one term.
term_penalties <- function(asked, label, columns) {
  matrices <- unname(replace(asked, intersect(names(asked), c("sp", "rank")), NULL))
  count <- length(matrices)
  fits <- vapply(matrices, function(s) identical(dim(s), rep(length(columns), 2)), NA)
  has_each <- lengths(asked[c("sp", "rank")]) %in% c(0, count)
  if (!all(fits, has_each, count > 0, !"L" %in% names(asked))) {
    stay_dense("`paraPen` has linked penalties, or some of the wrong size")
  }
  sp <- if (is.null(asked[["sp"]])) rep(-1, count) else asked[["sp"]]
  list(
    S = matrices, off = rep(as.double(columns[1]), count),
    sp = stats::setNames(sp, paste0(label, if (count > 1) seq_len(count))),
    rank = if (is.null(asked[["rank"]])) vapply(matrices, numerical_rank, 0) else asked[["rank"]]
  )
}

# The set-up's field `pP` for the argument `paraPen`, or NULL.
parametric_penalties <- function(asked, setup) {
  labels <- attr(setup$pterms, "term.labels")
  parts <- lapply(which(labels %in% names(asked)), function(k) {
    term_penalties(asked[[labels[k]]], labels[k], which(setup$assign == k))
  })
  if (length(parts) > 0) {
    joined <- do.call(Map, c(list(c), parts))
    c(joined, list(L = diag(length(joined$sp)), full.sp.names = names(joined$sp)))
  }
}

numerical_rank <- function(penalty) {
  values <- eigen(penalty, symmetric = TRUE, only.values = TRUE)$values
  sum(values > 10 * .Machine$double.eps * values[1])
}

# Adds the penalties, after those of `setup$pP`. `links` has each one's parameter, which smooths
# share by their `id`.
with_penalties <- function(setup) {
  smooths <- setup$smooth
  parametric <- setup[["pP"]]
  free <- lapply(smooths, free_parameters)
  counts <- lengths(free)
  holders <- parameter_holders(smooths)
  is_holder <- holders == seq_along(holders)
  if (any(counts != counts[holders])) stay_dense("smooths with one `id` differ in their penalties")
  of_each <- function(take) do.call(c, lapply(smooths[counts > 0], take))
  setup$n.paraPen <- length(parametric$S)
  setup$S <- as.list(c(parametric$S, of_each(function(smooth) unname(smooth$S))))
  setup$rank <- c(parametric$rank, of_each(function(smooth) smooth$rank[seq_along(smooth$S)]))
  setup$off <- c(parametric$off, rep(vapply(smooths, `[[`, 0, "first.para"), counts))
  setup$sp <- c(0 * parametric$sp - 1, unlist(free[is_holder]))
  setup$lsp0 <- 0 * c(numeric(), parametric$sp, unlist(free))
  links <- rep((cumsum(counts * is_holder) - counts)[holders], counts) + sequence(counts)
  setup$links <- c(seq_len(setup$n.paraPen), setup$n.paraPen + links)
  if (anyDuplicated(links)) setup$L <- diag(length(setup$sp))[setup$links, , drop = FALSE]
  setup$smooth[counts > 0] <- .mapply(function(smooth, sp, last) {
    smooth$S <- lapply(smooth$S, as_in_smooth)
    smooth$sp <- sp
    smooth$first.sp <- last - length(sp) + 1
    smooth$last.sp <- last
    smooth
  }, lapply(list(smooths, free[holders], cumsum(as.double(counts))), `[`, counts > 0), NULL)
  asked <- c(parametric$sp, unlist(lapply(smooths[is_holder], asked_parameters)))
  if (!is.null(parametric)) setup$pP$sp[] <- -1
  fix_parameters(setup, asked, count_fixed = FALSE)
}
