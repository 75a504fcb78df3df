# The matrix of responses of fit_gams(), and how its rows meet those of the data.
#
# `responses` holds the matrix `y` as the user gave it, whether it is `transposed`, and the `rows`
# of the data that are in the model frame, or NULL for all of them.

as_compressed <- function(y) {
  if (inherits(y, c("dgCMatrix", "dgRMatrix"))) {
    return(y)
  }
  Reduce(methods::as, c("CsparseMatrix", "generalMatrix", "dMatrix"), y)
}

as_plain_matrix <- function(y) {
  if (is_integer64(y)) y <- integer64_as_double(y, "Y")
  if (is.data.frame(y)) y <- without_integer64(y, names(y))
  if (is.data.frame(y) || isS4(y) || is.vector(y, "numeric")) y <- as.matrix(y)
  if (!is.matrix(y) || !typeof(y) %in% c("double", "integer", "logical")) {
    kind <- if (is.matrix(y)) paste(typeof(y), "matrix") else class(y)[1]
    refuse("`Y` must be a numeric matrix, or a sparse one from Matrix, not ", kind)
  }
  y
}

read_responses <- function(y, transposed) {
  y <- if (inherits(y, "sparseMatrix")) as_compressed(y) else as_plain_matrix(y)
  responses <- list(y = y, transposed = transposed, rows = NULL)
  if (oriented(responses, dim(y))[2] == 0) refuse("`Y` has no responses")
  responses
}

# The matrix's dimensions or their names, with the observations first and the responses second.
oriented <- function(responses, pair) if (responses$transposed) rev(pair) else pair

response_names <- function(responses) oriented(responses, dimnames(responses$y))[[2]]

# A matrix like `y`, in its own class and orientation. NULL stands for all rows or responses.
response_block <- function(y, transposed, rows, columns = NULL) {
  if (is.null(rows) && is.null(columns)) {
    return(y)
  }
  index <- lapply(list(rows, columns), function(chosen) if (is.null(chosen)) TRUE else chosen)
  if (transposed) index <- rev(index)
  y[index[[1]], index[[2]], drop = FALSE]
}

response_values <- function(responses, j) {
  as.double(response_block(responses$y, responses$transposed, responses$rows, j))
}

# The fields of gamnum_responses. Compressed rows are the compressed columns of the transpose.
library_responses <- function(responses) {
  y <- response_block(responses$y, responses$transposed, responses$rows)
  if (!isS4(y)) {
    return(list(entries = y, dim = dim(y), transposed = responses$transposed))
  }
  by_rows <- inherits(y, "dgRMatrix")
  sparse <- list(
    entries = y@x, starts = y@p, index = if (by_rows) y@j else y@i,
    dim = if (by_rows) rev(dim(y)) else dim(y), transposed = xor(by_rows, responses$transposed)
  )
  is_whole <- length(sparse$starts) == sparse$dim[2] + 1 &&
    isTRUE(max(sparse$starts) <= min(lengths(sparse[c("entries", "index")])))
  if (!is_whole) refuse("`Y` is not a valid sparse matrix")
  sparse
}

# ---- Rows ----

# Before `subset` and `na.action` leave any out. NULL if the model has no variable.
data_rows <- function(given, data, env) {
  if (is.data.frame(data)) {
    return(nrow(data))
  }
  given$data <- data
  variables <- formula_variables(all.vars(given$formula[[3]]), given, env)
  rows <- max(0, vapply(Filter(Negate(is.function), variables), NROW, 0))
  if (rows > 1) rows
}

observation_word <- function(responses) if (responses$transposed) "columns" else "rows"

refuse_transposed <- function(responses, clue) {
  refuse(clue, ": ", if (responses$transposed) {
    "its responses are its columns, so leave out `transposed = TRUE`"
  } else {
    "if each of its rows is a response, give `transposed = TRUE`"
  })
}

# `left` is the number of rows in the model frame.
check_response_rows <- function(responses, rows, left) {
  shape <- oriented(responses, dim(responses$y))
  if (shape[1] == rows) {
    return(invisible())
  }
  clue <- paste0("`Y` is ", shape_of(responses$y), ", but the data have ", rows, " rows")
  if (shape[2] == rows) refuse_transposed(responses, clue)
  refuse(clue, if (shape[1] == left) {
    paste0(
      ", of which `subset` and missing covariates leave ", left, ": give `Y` whole, and the same ",
      observation_word(responses), " of it are left out"
    )
  } else {
    paste0(": its ", observation_word(responses), " must be those of the data")
  })
}

# Names that both sides have must pair the rows as their order does.
check_response_order <- function(responses, data) {
  labels <- if (is.data.frame(data)) attr(data, "row.names")
  if (!is.character(labels)) {
    return(invisible())
  }
  found <- oriented(responses, dimnames(responses$y))
  if (identical(found[[1]], labels)) {
    return(invisible())
  }
  if (identical(found[[2]], labels)) {
    refuse_transposed(responses, "the responses of `Y` are named as the rows of the data are")
  }
  if (setequal(found[[1]], labels)) {
    refuse(
      "the ", observation_word(responses), " of `Y` have the names of the data's rows, ",
      "but in another order"
    )
  }
}

# ---- The placeholder ----

# The formula with a name on its left that stands for nothing else in the model.
with_placeholder <- function(given) {
  formula <- given$formula
  if (!is.name(formula[[2]])) {
    refuse(
      "the left of `formula` must be a name, which stands for each response: transform `Y` itself",
      if (identical(formula[[2]][[1]], quote(cbind))) ", and give binomial trials as `weights`"
    )
  }
  others <- c(formula[[3]], given[c("weights", "offset", "subset")])
  taken <- unique(unlist(lapply(others, all.vars)))
  formula[[2]] <- as.name(utils::tail(make.unique(c(taken, as.character(formula[[2]]))), 1))
  formula
}

# The set-up whose response numbers the rows of the data, so that it shows which are left.
numbered_setup <- function(given, data, rows, env, criterion, discrete) {
  given$formula <- with_placeholder(given)
  numbers <- stats::setNames(list(seq_len(rows)), as.character(given$formula[[2]]))
  if (length(data) > 0) {
    data[[names(numbers)]] <- numbers[[1]]
  } else {
    environment(given$formula) <- list2env(numbers, parent = environment(given$formula))
  }
  formula_setup(given, data, env, criterion, discrete)
}

# Those of `weights` and `offset` that are matrices like `Y`, which mgcv must not see.
own_arguments <- function(given, data, responses) {
  values <- lapply(given[intersect(c("weights", "offset"), names(given))], function(code) {
    eval(code, data, environment(given$formula))
  })
  own <- Filter(function(value) NCOL(value) > 1, values)
  for (name in names(own)) {
    own[[name]] <- as_double_matrix(own[[name]], name)
    if (any(dim(own[[name]]) != dim(responses$y))) {
      refuse(
        "a matrix `", name, "` must be ", shape_of(responses$y), " like `Y`, not ",
        shape_of(own[[name]])
      )
    }
  }
  own
}

# The weights and offsets of some responses in the model frame's rows: one column for all, or one
# for each.
weights_and_offset <- function(setup, responses, columns = NULL) {
  own <- lapply(responses$own, function(values) {
    block <- response_block(values, responses$transposed, responses$rows, columns)
    if (responses$transposed) t(block) else block
  })
  offset <- as.double(setup$offset)
  if (!is.null(own$offset)) offset <- if (any(offset != 0)) own$offset + offset else own$offset
  list(weights = if (is.null(own$weights)) as.double(setup$w) else own$weights, offset = offset)
}

# The set-up of one response. A missing value has no weight, and the first known one in its place.
response_setup <- function(setup, responses, j) {
  y <- response_values(responses, j)
  rows <- lapply(weights_and_offset(setup, responses, j), as.vector)
  missing <- is.na(y)
  setup$y <- setup$mf[[1]] <- replace(y, missing, c(y[!missing], 0.5)[1])
  setup$w <- replace(rows$weights, missing, 0)
  setup$offset <- rows$offset
  setup
}
