# A routed call's arguments, which are evaluated once for both the attempt and mgcv.

# model.frame() evaluates these among the data, in this order.
row_arguments <- c("weights", "offset", "subset")

random_seed <- function() globalenv()[[".Random.seed"]]

# `values` has the arguments that have been evaluated, and `drawn` names those that drew random
# numbers. `seed` is the generator's state at the call.
held_arguments <- function(call, caller) {
  list2env(list(call = call, caller = caller, values = list(), drawn = NULL, seed = random_seed()))
}

# A row argument needs the values of the formula and the data.
evaluate_argument <- function(arguments, name, values = arguments$values) {
  code <- arguments$call[[name]]
  if (name %in% row_arguments) {
    eval(code, values[["data"]], environment(values[["formula"]]))
  } else {
    eval(code, arguments$caller)
  }
}

hold_values <- function(arguments, names) {
  for (name in intersect(names, names(arguments$call))) {
    before <- random_seed()
    arguments$values[name] <- list(evaluate_argument(arguments, name))
    if (has_drawn_since(before)) arguments$drawn <- c(arguments$drawn, name)
  }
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

# mgcv evaluates the data and the row arguments several times. Where they draw random numbers, a
# script gets the same model and the same later numbers only if they draw as often here.
repeat_draws <- function(fitter, arguments) {
  seen <- evaluation_order(fitter)
  repeated <- intersect(c(arguments$drawn, row_arguments), names(arguments$call))
  latest <- arguments$values
  for (k in which(duplicated(seen$order) & seen$order %in% repeated)) {
    name <- seen$order[k]
    latest[name] <- list(evaluate_argument(arguments, name, latest))
    if (k %in% seen$fitted) arguments$values[name] <- latest[name]
  }
}

# The `order` in which the installed mgcv evaluates those arguments, and the places in it of the
# values that are `fitted`. They are seen on a trivial model, whose values are their own places.
evaluation_order <- function(fitter) {
  order <- character()
  place <- function(name) {
    order <<- c(order, name)
    rep(length(order), 20)
  }
  frame <- mgcv_function(fitter)(
    y ~ row, data = data.frame(y = place("data"), row = 1:20), weights = place("weights"),
    offset = place("offset"), subset = place("subset") + 0:19 %% 2, fit = FALSE
  )$mf
  list(order = order, fitted = unlist(frame[1, ]))
}
