# The corpus that judges the search for smoothing parameters: a simulated model for each seed.
# tests/bench/corpus runs thousands of them, and test-corpus.R a few.

log_uniform <- function(low, high) exp(stats::runif(1, log(low), log(high)))

draw_name <- function(shares) sample(names(shares), 1, prob = shares)

corpus_links <- list(
  gaussian = c(identity = 25, log = 4, inverse = 2),
  binomial = c(logit = 14, probit = 4, cloglog = 4, cauchit = 2, log = 2),
  poisson = c(log = 14, sqrt = 3, identity = 2),
  gamma = c(log = 8, inverse = 3, identity = 2),
  negbin = c(log = 7, sqrt = 2, identity = 2)
)

corpus_term_shares <- c(
  tp = 5, cr = 3, ps = 2, cc = 1.5, te = 1.5, ti = 1, re = 1.5, by = 1.5, linear = 1, factor = 1
)

# A function on [0, 1], with values of order one.
draw_curve <- function() {
  phase <- stats::runif(1)
  cycles <- stats::runif(1, 1.5, 5)
  switch(draw_name(c(null = 3, line = 2, bend = 3, bump = 2, wave = 7, chirp = 2, ripple = 1)),
    null = function(x) 0 * x,
    line = function(x) 2 * x,
    bend = function(x) sin(pi * (x + 2 * phase)),
    bump = function(x) 2 * exp(-(4 * cycles * (x - phase))^2),
    wave = function(x) sin(2 * pi * (cycles * x + phase)),
    chirp = function(x) sin(2 * pi * cycles * x^2),
    ripple = function(x) 2 * x + 0.3 * sin(2 * pi * (cycles * x + phase))
  )
}

# The term's formula, its variables, its effect, and the most coefficients that it can have.
draw_term <- function(rows, index) {
  kind <- draw_name(corpus_term_shares)
  k <- sample(c(6, 10, 15, 20), 1, prob = c(1, 5, 2, 2))
  levels <- if (kind == "re") sample(4:20, 1) else sample(2:3, 1)
  x <- stats::runif(rows)^sample(1:2, 1, prob = c(4, 1))
  z <- stats::runif(rows)
  g <- factor(sample(rep_len(seq_len(levels), rows)))
  curves <- replicate(3, draw_curve())
  smooth <- list(sprintf("s(x#, bs = '%s', k = %d)", kind, k), curves[[1]](x), k)
  term <- switch(kind,
    tp = replace(smooth, 1, sprintf("s(x#, k = %d, xt = list(max.knots = 200))", k)),
    te = list("te(x#, z#)", curves[[1]](x) * (1 + z) + curves[[2]](z / 2), 25),
    ti = list(
      "ti(x#, k = 8) + ti(z#) + ti(x#, z#)", curves[[1]](x) + curves[[2]](x / 2) * (2 * z - 1), 28
    ),
    re = list("s(g#, bs = 're')", stats::rnorm(levels, sd = sample(0:2, 1) / 2)[g], levels),
    by = list(
      "g# + s(x#, by = g#, bs = 'cr')",
      sapply(curves, function(f) f(x))[cbind(seq_len(rows), g)], 10 * levels
    ),
    linear = list("x#", x, 1),
    factor = list("g#", as.integer(g) / 2, levels),
    smooth
  )
  list(
    label = gsub("#", index, term[[1]]), effect = log_uniform(0.3, 1) * term[[2]], size = term[[3]],
    variables = stats::setNames(list(x, z, g), paste0(c("x", "z", "g"), index))
  )
}

# One to four terms, of which at least one is penalized. There are fewer coefficients than rows, and
# few enough for mgcv to be quick.
draw_terms <- function(rows) {
  room <- min(0.9 * rows, 1300 / sqrt(rows))
  repeat {
    terms <- lapply(seq_len(sample(4, 1, prob = 4:1)), draw_term, rows = rows)
    is_penalized <- grepl("(", vapply(terms, `[[`, "", "label"), fixed = TRUE)
    if (any(is_penalized) && sum(vapply(terms, `[[`, 0, "size")) < room) {
      return(terms)
    }
  }
}

# The signal is stretched, on the link's scale, between two means that the family allows.
draw_response <- function(signal) {
  name <- draw_name(vapply(corpus_links, sum, 0))
  link <- draw_name(corpus_links[[name]])
  shape <- log_uniform(1, 50)
  trials <- if (name == "binomial") sample(c(1, 5, 20), 1, prob = 3:1) else 1
  ends <- switch(name,
    gaussian = c(2, 6),
    binomial = stats::plogis(stats::runif(1, -1, 1) + c(-1, 1) * log_uniform(0.5, 5)),
    log_uniform(0.5, 50) * exp(c(-1, 1) * log_uniform(0.3, 2.5))
  )
  family <- switch(name,
    gamma = stats::Gamma(link),
    negbin = do.call(mgcv::negbin, list(shape, link)),
    getExportedValue("stats", name)(link)
  )
  ends <- family$linkfun(ends)
  position <- (signal - min(signal)) / max(diff(range(signal)), 1e-9)
  mu <- family$linkinv(ends[1] + diff(ends) * if (any(position > 0)) position else 0.5)
  rows <- length(signal)
  y <- switch(name,
    gaussian = mu + log_uniform(0.05, 3) * stats::rnorm(rows),
    binomial = stats::rbinom(rows, trials, mu) / trials,
    poisson = stats::rpois(rows, mu),
    gamma = mu * stats::rgamma(rows, shape, shape),
    negbin = stats::rnbinom(rows, shape, mu = mu)
  )
  list(family = family, y = y, trials = trials)
}

# mgcv's set-up of the model with this seed.
corpus_model <- function(seed) {
  set.seed(seed)
  terms <- draw_terms(round(log_uniform(30, 2000)))
  response <- draw_response(Reduce(`+`, lapply(terms, `[[`, "effect")))
  data <- data.frame(lapply(terms, `[[`, "variables"), response[c("y", "trials")])
  formula <- stats::reformulate(vapply(terms, `[[`, "", "label"), "y", env = globalenv())
  do.call(mgcv::gam, list(
    formula, response$family, data,
    weights = quote(trials), select = stats::runif(1) < 0.15, fit = FALSE
  ))
}

# NULL if mgcv fails. Its step halving never ends on some negative binomial models with the identity
# link.
mgcv_fit <- function(setup, ...) {
  setTimeLimit(cpu = 100)
  on.exit(setTimeLimit())
  fit <- tryCatch(
    suppressWarnings(mgcv::gam(G = setup, method = "REML", ...)),
    error = function(error) NULL
  )
  if (!is.null(fit) && is.finite(fit$gcv.ubre)) fit
}

# `excess` is mgcv's score at our smoothing parameters, less its score at its own. It is infinite if
# we fail or mgcv cannot score ours, and NA if mgcv gives no fit. `sound` is false if mgcv says that
# its own search or fit did not converge.
judge_corpus_model <- function(seed) {
  setup <- corpus_model(seed)
  theirs <- mgcv_fit(setup)
  ours <- tryCatch(suppressWarnings(gamnum::fit_gam(G = setup)), error = function(error) NULL)
  failed <- is.null(ours) || !ours$converged
  # Some links have several minima in the coefficients, so mgcv starts from ours.
  rescored <- if (!failed && !is.null(theirs)) mgcv_fit(setup, sp = ours$sp, start = coef(ours))
  data.frame(
    seed = seed, family = setup$family$family, link = setup$family$link, rows = nrow(setup$X),
    excess = if (is.null(theirs)) NA else c(rescored$gcv.ubre - theirs$gcv.ubre, Inf)[[1]],
    sound = identical(theirs$outer.info$conv, "full convergence") && theirs$converged,
    failed = failed, trials = c(ours$outer.info$iter, NA)[[1]]
  )
}
