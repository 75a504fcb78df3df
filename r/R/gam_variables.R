# What a formula finds in its data and its environment.

# A formula's environment would take X, or the caller's variables, into every saved fit. Some
# smooths hold formulas too.
detached <- function(part, home) {
  if (inherits(part, "formula")) {
    environment(part) <- home
  } else if (is.list(part) && !is.data.frame(part)) {
    nested <- vapply(part, function(item) is.list(item) || inherits(item, "formula"), NA)
    part[nested] <- lapply(part[nested], detached, home)
  }
  part
}

top_level <- function(env) topenv(env, NULL)

# A list of the value that `name` has between `env` and the top level, or an empty one.
local_value <- function(name, env, mode) {
  top <- top_level(env)
  while (!identical(env, top) && !identical(env, emptyenv())) {
    # An argument that was left out exists, but has no value.
    found <- if (exists(name, env, inherits = FALSE)) {
      tryCatch(list(get(name, env, mode = mode, inherits = FALSE)), error = function(e) NULL)
    }
    if (!is.null(found)) {
      return(stats::setNames(found, name))
    }
    env <- parent.env(env)
  }
  list()
}

called_names <- function(code) {
  if (!is.call(code) && !is.pairlist(code)) {
    return(NULL)
  }
  inner <- unlist(lapply(as.list(code), called_names), use.names = FALSE)
  unique(c(if (is.call(code) && is.name(code[[1]])) as.character(code[[1]]), inner))
}

is_assignment <- function(code) {
  is.call(code) && deparse(code[[1]])[1] %in% c("<-", "=") && is.name(code[[2]])
}

# The variables that `code` may read before it has set them.
free_variables <- function(code) {
  if (!is.call(code)) {
    return(if (is.name(code)) setdiff(as.character(code), ""))
  }
  of_all <- function(parts) unique(unlist(lapply(as.list(parts), free_variables)))
  if (is_assignment(code)) {
    return(of_all(code[3]))
  }
  before <- function(statement, later) {
    set <- if (is_assignment(statement)) all.vars(statement[[2]])
    union(free_variables(statement), setdiff(later, set))
  }
  switch(if (is.name(code[[1]])) as.character(code[[1]]) else "",
    `$` = , `@` = of_all(code[2]),
    `function` = setdiff(of_all(c(code[[2]], list(code[[3]]))), names(code[[2]])),
    `for` = union(of_all(code[3]), setdiff(of_all(code[4]), all.vars(code[[2]]))),
    `{` = Reduce(before, as.list(code)[-1], NULL, right = TRUE),
    of_all(if (is.name(code[[1]])) code[-1] else code)
  )
}

# An environment with the local functions that a model's terms call, and nothing else of the
# caller's. Each function keeps just the local variables that it uses.
formula_functions <- function(terms) {
  copies <- list()
  copy_bindings <- function(from, to, functions, variables = NULL) {
    found <- c(
      lapply(variables, local_value, from, "any"), lapply(functions, local_value, from, "function")
    )
    list2env(lapply(do.call(c, c(list(list()), found)), copy_value), to)
  }
  copy_value <- function(value) {
    if (typeof(value) != "closure") {
      return(value)
    }
    from <- environment(value)
    code <- call("function", formals(value), body(value))
    variables <- free_variables(code)
    # A function of the top level needs no copy, and the dots of an enclosing one allow none.
    if (identical(from, top_level(from)) || "..." %in% variables) {
      return(value)
    }
    for (copy in copies) {
      if (identical(copy$original, value)) return(copy$value)
    }
    # Recorded before its bindings are copied, since they may lead back to it.
    copy <- `environment<-`(value, new.env(parent = top_level(from)))
    copies[[length(copies) + 1]] <<- list(original = value, value = copy)
    copy_bindings(from, environment(copy), called_names(code), variables)
    copy
  }
  from <- environment(terms)
  if (is.null(from)) {
    return(globalenv())
  }
  called <- called_names(attr(terms, "variables"))
  home <- copy_bindings(from, new.env(parent = top_level(from)), called)
  if (length(home) > 0) home else parent.env(home)
}

# mgcv evaluates a smooth's covariate, such as f(x), with global functions unless the data has a
# column of that name. These are the covariates for which the formula saw another function.
local_covariates <- function(object, data) {
  home <- environment(object$terms)
  is_local <- function(name) {
    !identical(get0(name, home, "function"), get0(name, globalenv(), "function"))
  }
  texts <- unlist(lapply(object$smooth, function(smooth) c(smooth$term, smooth[["by"]])))
  texts <- setdiff(grep("(", texts, fixed = TRUE, value = TRUE), names(data))
  Filter(x = texts, function(text) {
    code <- tryCatch(str2lang(text), error = function(e) NULL)
    any(vapply(called_names(code), is_local, NA)) && all(all.vars(code) %in% names(data))
  })
}

is_integer64 <- function(x) inherits(x, "integer64")

# An integer64 keeps each integer's bits in a double, and is read here without bit64. The least
# integer stands for NA.
integer64_as_double <- function(x, name) {
  bytes <- writeBin(as.vector(unclass(x)), raw(), endian = "little")
  words <- readBin(bytes, "integer", 4 * length(x), size = 2, signed = FALSE, endian = "little")
  words <- matrix(words, 4)
  low <- words[1, ] + 2^16 * words[2, ]
  high <- words[3, ] + 2^16 * (words[4, ] - 2^16 * (words[4, ] >= 2^15))
  values <- replace(low + 2^32 * high, low == 0 & high == -2^31, NA)
  rounds <- any(abs(values) >= 2^53, na.rm = TRUE)
  if (rounds && length(unique(values)) < length(unique(complex(real = low, imaginary = high)))) {
    refuse("`", name, "` is an integer64 whose values no double tells apart: convert it yourself")
  }
  attributes(values) <- attributes(x)[intersect(names(attributes(x)), c("dim", "dimnames"))]
  values
}

# `data`, with doubles for those of `variables` that are integer64.
without_integer64 <- function(data, variables) {
  if (is.list(data)) {
    for (name in intersect(variables, names(data))) {
      if (is_integer64(data[[name]])) data[[name]] <- integer64_as_double(data[[name]], name)
    }
  }
  data
}

# The same for the variables that a formula finds in its environment.
formula_without_integer64 <- function(formula, variables) {
  env <- environment(formula)
  if (is.environment(env)) {
    find <- function(name) tryCatch(get0(name, env), error = function(e) NULL)
    wide <- Filter(is_integer64, sapply(variables, find, simplify = FALSE))
    if (length(wide) > 0) {
      environment(formula) <- list2env(without_integer64(wide, variables), parent = env)
    }
  }
  formula
}

# What the two above cannot reach, such as `weights = other$count`, or a ready set-up.
refuse_integer64 <- function(frame) {
  wide <- sub("^[(](.*)[)]$", "\\1", names(Filter(is_integer64, as.list(frame))))
  if (length(wide) > 0) {
    refuse(backquoted(wide), " must be numeric, not integer64: use as.double() from bit64")
  }
}
