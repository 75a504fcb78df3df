# A routed call's arguments, which are evaluated once for both the attempt and mgcv.

# model.frame() evaluates these among the data.
row_arguments <- c("weights", "offset", "subset")

random_seed <- function() globalenv()[[".Random.seed"]]

# `values` has the arguments that have been evaluated. `seed` is the generator's state at the call.
held_arguments <- function(call, caller) {
  list2env(list(call = call, caller = caller, values = list(), seed = random_seed()))
}

# A row argument needs the values of the formula and the data.
evaluate_argument <- function(arguments, name) {
  code <- arguments$call[[name]]
  if (name %in% row_arguments) {
    eval(code, arguments$values[["data"]], environment(arguments$values[["formula"]]))
  } else {
    eval(code, arguments$caller)
  }
}

hold_values <- function(arguments, names) {
  for (name in intersect(names, names(arguments$call))) {
    arguments$values[name] <- list(evaluate_argument(arguments, name))
    check_no_draws(arguments, name)
  }
}

# mgcv evaluates some arguments several times. If one draws random numbers, only mgcv gives a script
# the model and the later numbers that it had.
check_no_draws <- function(arguments, name) {
  if (has_drawn_since(arguments$seed)) decline("random", backquoted(name), " draws random numbers")
}

# Draws from a generator that had no state cannot be repeated, and need not be.
has_drawn_since <- function(seed) !is.null(seed) && !identical(random_seed(), seed)

# Code that gives `value` wherever it is evaluated, and is short when a message shows it.
code_for <- function(value) {
  force(value)
  as.call(list(function() value))
}

# A `call` for mgcv that repeats no work of the attempt, and its `env`. After random draws it is the
# call as written, from the same state of the generator.
replayed_arguments <- function(arguments) {
  call <- arguments$call
  if (has_drawn_since(arguments$seed)) {
    assign(".Random.seed", arguments$seed, globalenv()) # nolint: object_name_linter.
    return(list(call = call, env = arguments$caller))
  }
  env <- new.env(parent = arguments$caller)
  for (name in Filter(function(name) is.call(call[[name]]), names(arguments$values))) {
    value <- arguments$values[[name]]
    call[[name]] <- if (name %in% row_arguments) {
      code_for(value)
    } else if (inherits(value, "formula")) {
      value
    } else {
      assign(paste0(".", name), value, env)
      as.name(paste0(".", name))
    }
  }
  list(call = call, env = env)
}
