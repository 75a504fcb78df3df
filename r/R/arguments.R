# Checks that several functions share. None copies an argument that is already double.

as_doubles <- function(x, name) {
  if (is.data.frame(x) || isS4(x)) x <- as.matrix(x)
  if (!(is.numeric(x) || is.logical(x)) || inherits(x, "integer64")) {
    refuse("`", name, "` must be numeric, not ", if (is.object(x)) class(x)[1L] else typeof(x))
  }
  if (!is.double(x)) storage.mode(x) <- "double"
  x
}

as_double_matrix <- function(x, name) {
  x <- as_doubles(x, name)
  if (length(dim(x)) > 2L) refuse("`", name, "` must be a matrix, not ", shape_of(x))
  if (is.matrix(x)) x else as.matrix(x)
}

as_double_vector <- function(x, name, length) {
  if (is.null(x)) return(NULL)
  x <- as_doubles(x, name)
  if (length(x) != length || NROW(x) != length) {
    refuse("`", name, "` must have length ", length, ", not ", shape_of(x))
  }
  if (is.null(dim(x))) x else as.vector(x)
}

shape_of <- function(x) {
  if (length(dim(x)) < 2L) paste("length", length(x)) else paste(dim(x), collapse = " x ")
}

is_string <- function(x) is.character(x) && length(x) == 1L && !is.na(x) && nzchar(x)

check_flag <- function(x, name) {
  if (!isTRUE(x) && !isFALSE(x)) refuse("`", name, "` must be TRUE or FALSE")
}

are_whole <- function(x, least) {
  is.numeric(x) && !anyNA(x) && all(x >= least & x <= 2^53 & x == trunc(x))
}

check_count <- function(x, name, least = 0) {
  if (length(x) != 1L || !are_whole(x, least)) {
    refuse("`", name, "` must be a whole number from ", least)
  }
}

# data.frame() takes longer than a small factorization.
as_table <- function(columns, rows = seq_along(columns[[1L]])) {
  structure(columns, class = "data.frame", row.names = rows)
}

# ---- Classed conditions, whose further named arguments become their fields ----

abort <- function(class, message, ...) {
  stop(new_condition(class, "error", message, ...))
}

abort_from_library <- function(error) {
  abort(error$class, error$message, operand = error$operand, row = error$row)
}

warn <- function(class, message, ...) {
  warning(new_condition(class, "warning", message, ...))
}

new_condition <- function(class, kind, message, ...) {
  structure(
    list(message = message, call = user_call(), ...),
    class = c(paste0("gamnum_", c(class, kind)), kind, "condition")
  )
}

# The call by which the user's code came into this package.
user_call <- function() {
  is_ours <- function(frame) {
    home <- environment(sys.function(frame))
    !is.null(home) && identical(topenv(home), environment(user_call))
  }
  parents <- sys.parents()
  frame <- sys.nframe()
  repeat {
    caller <- parents[frame]
    # A call that C makes has no parent frame, and lies just above the function that called C.
    if (caller >= frame) caller <- frame - 1L
    if (caller == 0L || !is_ours(caller)) return(sys.call(frame))
    frame <- caller
  }
}

refuse <- function(...) {
  abort("invalid_argument", paste0(...))
}
