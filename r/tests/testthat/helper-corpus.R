# The corpus that judges the search for smoothing parameters: a simulated model for each seed.
# tests/bench/corpus runs thousands of them, and test-corpus.R a few. Seeds up to 100000 have
# five families, and any one criterion. The others draw from all families and criteria.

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
stretched_means <- function(signal, family, ends) {
  ends <- family$linkfun(ends)
  position <- (signal - min(signal)) / max(diff(range(signal)), 1e-9)
  if (!any(position > 0)) position[] <- 0.5
  family$linkinv(ends[1] + diff(ends) * position)
}

draw_ends <- function(range) {
  switch(range,
    gaussian = c(2, 6),
    binomial = stats::plogis(stats::runif(1, -1, 1) + c(-1, 1) * log_uniform(0.5, 5)),
    log_uniform(0.5, 50) * exp(c(-1, 1) * log_uniform(0.3, 2.5))
  )
}

draw_response <- function(signal) {
  name <- draw_name(vapply(corpus_links, sum, 0))
  link <- draw_name(corpus_links[[name]])
  shape <- log_uniform(1, 50)
  trials <- if (name == "binomial") sample(c(1, 5, 20), 1, prob = 3:1) else 1
  ends <- draw_ends(name)
  family <- switch(name,
    gamma = stats::Gamma(link),
    negbin = do.call(mgcv::negbin, list(shape, link)),
    getExportedValue("stats", name)(link)
  )
  mu <- stretched_means(signal, family, ends)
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

# For each further family: its share, its links, and the range of its means.
further_families <- list(
  nb = list(8, c(log = 8, sqrt = 1, identity = 1), "positive"),
  tw = list(6, c(log = 8, sqrt = 1, inverse = 1), "positive"),
  betar = list(5, c(logit = 6, probit = 1, cloglog = 1, cauchit = 1), "binomial"),
  scat = list(5, c(identity = 8, log = 1, inverse = 1), "gaussian"),
  quasipoisson = list(3, c(log = 4, sqrt = 1), "positive"),
  quasibinomial = list(3, c(logit = 4, probit = 1, cloglog = 1), "binomial"),
  quasi = list(2, c(log = 2, power = 1), "positive"),
  inverse.gaussian = list(2, c(log = 3, "1/mu^2" = 1, inverse = 1), "positive"),
  Tweedie = list(2, c(log = 2, power = 1), "positive"),
  ocat = list(2, c(identity = 1), "gaussian"),
  ziP = list(1, c(identity = 1), "gaussian"),
  cnorm = list(2, c(identity = 1), "gaussian")
)

# By the transformation of Michael, Schucany and Haas (1976).
draw_inverse_gaussian <- function(mu, shape) {
  half <- mu * stats::rnorm(length(mu))^2 / (2 * shape)
  root <- mu / (1 + half + sqrt(half * (half + 2)))
  ifelse(stats::runif(length(mu)) < mu / (mu + root), root, mu^2 / root)
}

draw_further_response <- function(signal) {
  name <- draw_name(vapply(further_families, `[[`, 0, 1))
  link <- draw_name(further_families[[name]][[2]])
  if (link == "power") link <- bquote(stats::power(.(sample(4, 1) / 10)))
  shape <- log_uniform(1, 50)
  power <- stats::runif(1, 1.1, 1.9)
  maker <- if (name %in% getNamespaceExports("stats")) "stats" else "mgcv"
  family <- do.call(getExportedValue(maker, name), c(list(link = link), switch(name,
    quasi = list(variance = sample(c("mu", "mu^2", "mu^3"), 1)),
    Tweedie = list(p = power), ocat = list(R = 4)
  )))
  mu <- stretched_means(signal, family, draw_ends(further_families[[name]][[3]]))
  rows <- length(signal)
  trials <- if (name == "quasibinomial") 10 else 1
  noisy <- mu + log_uniform(0.1, 2) * stats::rnorm(rows)
  proportions <- stats::rbeta(rows, 3 * shape * pmin(mu, 1), 3 * shape * pmax(1 - mu, 0))
  y <- switch(name,
    nb = , quasipoisson = stats::rnbinom(rows, shape, mu = mu),
    tw = , Tweedie = mgcv::rTweedie(mu, power, log_uniform(0.2, 3)),
    betar = pmin(pmax(proportions, 1e-6), 1 - 1e-6),
    scat = mu + log_uniform(0.05, 1) * stats::rt(rows, 2 + shape / 3),
    quasibinomial = stats::rbinom(rows, trials, proportions) / trials,
    quasi = mu * stats::rgamma(rows, 2 * shape, 2 * shape),
    inverse.gaussian = draw_inverse_gaussian(mu, shape * max(mu)),
    ocat = findInterval(mu + stats::rlogis(rows), 3:5) + 1,
    ziP = stats::rpois(rows, exp(mu / 2)) * stats::rbinom(rows, 1, stats::plogis(mu - 3)),
    cnorm = I(cbind(pmin(noisy, 5), ifelse(noisy > 5, Inf, noisy)))
  )
  list(family = family, y = y, trials = trials)
}

is_further <- function(seed) seed > 1e5

draw_criterion <- function(family) {
  shares <- c(REML = 3, ML = 2, GCV.Cp = if (inherits(family, "extended.family")) 0 else 5)
  list(method = draw_name(shares), gamma = sample(c(1, 1.4), 1, prob = c(4, 1)))
}

# mgcv's set-up of the model with this seed.
corpus_model <- function(seed) {
  set.seed(seed)
  terms <- draw_terms(round(log_uniform(30, 2000)))
  draw <- if (is_further(seed) && stats::runif(1) < 0.7) draw_further_response else draw_response
  response <- draw(Reduce(`+`, lapply(terms, `[[`, "effect")))
  data <- data.frame(lapply(terms, `[[`, "variables"), response[c("y", "trials")])
  formula <- stats::reformulate(vapply(terms, `[[`, "", "label"), "y", env = globalenv())
  do.call(mgcv::gam, list(
    formula, response$family, data,
    weights = quote(trials), select = stats::runif(1) < 0.15, fit = FALSE
  ))
}

# `method` is for the seeds that do not draw their own.
corpus_criterion <- function(seed, family, method) {
  if (is_further(seed)) {
    return(draw_criterion(family))
  }
  list(method = method, gamma = if (method == "GCV.Cp" && seed %% 5 == 0) 1.4 else 1)
}

# Why a fit is neither near to mgcv's nor lower.
cause_of_miss <- function(ours, theirs, setup, criterion) {
  if (is.null(ours)) {
    "we gave no fit"
  } else if (!ours$converged) {
    "we did not converge"
  } else if (!is_sound(theirs)) {
    "mgcv did not converge"
  } else if (is_rounding_of_gam(ours, theirs, setup, criterion)) {
    "mgcv's score is rounding"
  } else {
    "unexplained"
  }
}

# `excess` is as in compare_with_gam(). It is infinite if we fail or mgcv cannot score ours, and NA
# if mgcv gives no fit. `sound` is false if mgcv says that its own search or fit did not converge.
judge_corpus_model <- function(seed, method = "REML") {
  setup <- corpus_model(seed)
  criterion <- corpus_criterion(seed, setup$family, method)
  ours <- tryCatch(
    suppressWarnings(do.call(gamnum::fit_gam, c(list(G = quote(setup)), criterion))),
    error = function(error) NULL
  )
  theirs <- mgcv_fit(setup, criterion)
  failed <- is.null(ours) || !ours$converged
  found <- if (failed || is.null(theirs)) {
    list(gap = NA, excess = if (is.null(theirs)) NA else Inf, gap_at_ours = NA)
  } else {
    compare_with_gam(ours, theirs, setup, criterion)
  }
  missed <- !is.null(theirs) && !agrees_or_is_lower(found)
  data.frame(
    seed = seed, family = sub("[(].*", "", setup$family$family), link = setup$family$link,
    method = criterion$method, rows = nrow(setup$X), found, sound = is_sound(theirs),
    failed = failed, trials = c(ours$outer.info$iter, NA)[[1]],
    cause = if (missed) cause_of_miss(ours, theirs, setup, criterion) else NA
  )
}
