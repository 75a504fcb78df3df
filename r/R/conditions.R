# Classed conditions. Further named arguments become fields of the condition.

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
