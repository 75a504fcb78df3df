# A routed call's arguments, which are evaluated once for both the attempt and mgcv.

# model.frame() evaluates these among the data.
row_arguments <- c("weights", "subset", "offset")

random_seed <- function() globalenv()[[".Random.seed"]]

# `values` has the arguments that have been evaluated. `drawn` has the environment of each that drew
# random numbers, and `seed` the generator's state after the last of them.
held_arguments <- function(call, caller) {
  list2env(list(
    call = call, caller = caller, values = list(), drawn = list(), is_evaluating = FALSE,
    first_seed = random_seed(), seed = random_seed(), has_other_draws = FALSE
  ))
}

argument_value <- function(arguments, name, env = arguments$caller) {
  if (!name %in% names(arguments$values)) {
    before <- random_seed()
    if (!identical(before, arguments$seed)) arguments$has_other_draws <- TRUE
    arguments$is_evaluating <- TRUE
    on.exit(arguments$is_evaluating <- FALSE)
    arguments$values[name] <- list(eval(arguments$call[[name]], env))
    arguments$seed <- random_seed()
    if (!identical(before, arguments$seed)) arguments$drawn[[name]] <- env
  }
  arguments$values[[name]]
}

# Code for model.frame() that gives the value of a row argument, and computes it only once.
row_argument_code <- function(arguments, name) {
  code <- arguments$call[[name]]
  if (!is.call(code)) {
    return(code)
  }
  as.call(list(function() {
    data <- parent.frame()
    argument_value(arguments, name, data)
  }))
}

# Whether anything but the data and the row arguments drew from a stream that the user can repeat.
# The order of such draws is known to mgcv alone.
has_other_draws <- function(arguments) {
  !is.null(arguments$first_seed) && any(
    arguments$has_other_draws, !identical(random_seed(), arguments$seed),
    !names(arguments$drawn) %in% c("data", row_arguments)
  )
}

# A `call` for mgcv that repeats no work of the attempt, and its `env`. After random draws it is the
# call as written, from the same state of the generator.
replayed_arguments <- function(arguments) {
  call <- arguments$call
  env <- new.env(parent = arguments$caller)
  if (!is.null(arguments$first_seed) && !identical(random_seed(), arguments$first_seed)) {
    assign(".Random.seed", arguments$first_seed, globalenv()) # nolint: object_name_linter.
    return(list(call = call, env = arguments$caller))
  }
  computed <- Filter(function(name) is.call(call[[name]]), names(arguments$values))
  for (name in computed) {
    value <- arguments$values[[name]]
    call[[name]] <- if (name %in% row_arguments) {
      row_argument_code(arguments, name)
    } else if (inherits(value, "formula")) {
      value
    } else {
      assign(paste0(".", name), value, env)
      as.name(paste0(".", name))
    }
  }
  list(call = call, env = if (length(env) > 0) env else arguments$caller)
}

# mgcv evaluates the data and the row arguments several times, and fits the first values. Those that
# draw random numbers must do so as often here, or the rest of a script would get other numbers.
finish_draws <- function(fitter, arguments) {
  if (length(arguments$drawn) == 0 || is.null(arguments$first_seed)) {
    return()
  }
  order <- evaluation_order(fitter)
  for (name in order[duplicated(order) & order %in% names(arguments$drawn)]) {
    eval(arguments$call[[name]], arguments$drawn[[name]])
  }
}

# The installed mgcv's order of evaluating those arguments, seen on a trivial model.
evaluation_order <- function(fitter) {
  order <- character()
  noted <- function(name, value) {
    order <<- c(order, name)
    value
  }
  mgcv_function(fitter)(
    y ~ x, data = noted("data", data.frame(x = 1:3, y = 1:3)), weights = noted("weights", NULL),
    subset = noted("subset", NULL), offset = noted("offset", NULL), fit = FALSE
  )
  order
}
