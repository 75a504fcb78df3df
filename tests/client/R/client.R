client_solve <- function(a, b, in_float = FALSE, on_thread = FALSE) {
  .Call("solve_system", a, b, in_float, on_thread, PACKAGE = "gamnumclient")
}

client_threads <- function() .Call("count_threads", PACKAGE = "gamnumclient")
