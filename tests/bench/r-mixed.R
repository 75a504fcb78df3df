# The suite r-mixed, from the data frame to the fit. The argument is its row, if any.
suite_rows <- c(
  "intercepts:1000000x100000", "slopes:200000x20000", "nested:200000x20000",
  "crossed:200000x20000", "binary:200000x20000"
)

# Each model's random part, for fit_gam() and for lme4.
random_parts <- list(
  intercepts = c("s(person, bs = 're')", "(1 | person)"),
  slopes = c("s(person, bs = 're') + s(person, x, bs = 're')", "(1 + x || person)"),
  nested = c("s(person, bs = 're') + s(school, bs = 're')", "(1 | person) + (1 | school)"),
  crossed = c("s(person, bs = 're') + s(item, bs = 're')", "(1 | person) + (1 | item)"),
  binary = c("s(person, bs = 're')", "(1 | person)")
)

# People of very unequal counts, 20 to a school. There is an item for every ten people.
mixed_data <- function(name, rows, people) {
  set.seed(1)
  person <- c(seq_len(people), sample(people, rows - people, TRUE, rlnorm(people)))
  data <- data.frame(
    person = factor(person), school = factor((person - 1) %/% 20),
    item = factor(sample(people %/% 10, rows, TRUE)), x = rnorm(rows), z = runif(rows)
  )
  effect <- function(f, sd) rnorm(nlevels(f), 0, sd)[f]
  data$truth <- 0.5 * data$x - data$z + effect(data$person, 0.8) + switch(name,
    slopes = effect(data$person, 0.4) * data$x,
    nested = effect(data$school, 0.5),
    crossed = effect(data$item, 0.5),
    0
  )
  data$y <- if (name == "binary") rbinom(rows, 1, plogis(data$truth)) else rnorm(rows, data$truth)
  data
}

# lme4 is spared its final check of the derivatives.
fit_peer <- function(formula, data, is_binary) {
  if (is_binary) {
    lme4::glmer(formula, data, binomial, control = lme4::glmerControl(calc.derivs = FALSE))
  } else {
    lme4::lmer(formula, data, control = lme4::lmerControl(calc.derivs = FALSE))
  }
}

# The error is that of the linear predictor against the truth, over 1.02 times the peer's.
run_row <- function(row) {
  name <- sub(":.*", "", row)
  shape <- as.numeric(strsplit(sub(".*:", "", row), "x")[[1]])
  data <- mixed_data(name, shape[1], shape[2])
  formulas <- lapply(paste("y ~ x + z +", random_parts[[name]]), as.formula)
  is_binary <- name == "binary"
  family <- if (is_binary) binomial() else gaussian()
  our_time <- system.time(ours <- gamnum::fit_gam(formulas[[1]], family, data))
  peer_time <- system.time(peer <- fit_peer(formulas[[2]], data, is_binary))
  error_of <- function(eta) sqrt(mean((eta - data$truth)^2))
  eta <- predict(peer)
  cat(sprintf(
    "# r-mixed %s: the linear predictors differ by at most %.2g\n", row,
    max(abs(ours$linear.predictors - eta))
  ))
  cat(sprintf(
    "r-mixed\tf64\t%s\t%.5g\t%s\t%.5g\t%.3g\n", row, 1000 * our_time[["elapsed"]],
    if (is_binary) "glmer" else "lmer", 1000 * peer_time[["elapsed"]],
    error_of(ours$linear.predictors) / error_of(eta) / 1.02
  ))
}

invisible(lapply(c("gamnum", "mgcv", "lme4"), loadNamespace))
arguments <- commandArgs(trailingOnly = TRUE)
row <- sub("^r-mixed(:f64:)?", "", tail(c("", arguments[!startsWith(arguments, "--")]), 1))
cat("suite\ttype\tshape\tms\tpeer\tpeer_ms\terror\n")
for (each in if (nzchar(row)) row else suite_rows) run_row(each)
