# The suites r-genes-cpu and r-genes-gpu, whose scripts set the device and threads: a negative
# binomial GAM for each gene, from the count matrix to the fits. The arguments are the suite's name,
# then those of its script.
script <- sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))
common <- new.env()
sys.source(file.path(dirname(script), "r-common.R"), common)
timed <- common$timed
models <- file.path(Sys.getenv("GAMNUM_TEST_SHARED", "../shared"), "models", "large.R")
suite_rows <- c("r-genes-cpu" = "f64:2000x5000", "r-genes-gpu" = "f64:20000x5000")
compared_genes <- 100

simulate_genes <- function(genes, cells) {
  definitions <- new.env()
  sys.source(models, definitions)
  definitions$gene_model(cells, genes)
}

# The model's intercept is the sum of its smooths' constants, of which every fit warns.
fit_genes <- function(model, counts = model$counts) {
  suppressWarnings(gamnum::fit_gams(model$formula, counts, mgcv::nb(), model$data))
}

# NA if gam() fails.
gam_score <- function(model, gene, family = mgcv::nb(), ...) {
  data <- cbind(model$data, y = model$counts[, gene])
  fit <- try(suppressWarnings(mgcv::gam(model$formula, family, data, method = "REML", ...)), TRUE)
  if (inherits(fit, "gam")) unname(fit$gcv.ubre) else NA
}

# A score depends, by a constant, on which aliased column is dropped. So gam() scores our parameters
# too. A failure counts against us unless gam() fails as well.
is_worse <- function(model, fits, gene, theirs) {
  ours <- if (fits$status[gene] == "ok") {
    gam_score(model, gene, mgcv::nb(fits$theta[, gene]), sp = fits$sp[, gene])
  }
  !is.na(theirs) && !isTRUE(ours <= theirs + 0.01)
}

# What a user waits for who starts R, sets no option and has the counts.
fresh_process_ms <- function(model) {
  file <- tempfile()
  on.exit(unlink(file))
  saveRDS(model, file, compress = FALSE)
  set <- c("GAMNUM_DEVICE", "GAMNUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS")
  command <- c(paste("-u", set), "Rscript", shQuote(script), "--fresh", file)
  scan(text = system2("env", command, stdout = TRUE), quiet = TRUE)
}

measure_fresh <- function(file) {
  model <- readRDS(file)
  loading <- timed(lapply(c("mgcv", "gamnum"), loadNamespace))
  fits <- timed(fit_genes(model))
  cat(loading$ms, fits$ms, timed(summary(fits$value))$ms, "\n")
}

run_row <- function(name, shape, rounds) {
  size <- as.numeric(strsplit(shape, "x")[[1]])
  model <- simulate_genes(size[1], size[2])
  note <- function(format, ...) cat(sprintf(paste0("# %s %s, ", format, "\n"), name, shape, ...))
  genes <- unique(round(seq(1, size[1], length.out = compared_genes)))
  fit_genes(model, model$counts[, genes])
  gam_score(model, 1)
  ms <- theirs <- NULL
  peer_ms <- 0
  for (part in split(genes, sort(rep_len(seq_len(rounds), length(genes))))) {
    fits <- timed(fit_genes(model))
    peer <- timed(vapply(part, function(gene) gam_score(model, gene), 0))
    ms <- c(ms, fits$ms)
    theirs <- c(theirs, peer$value)
    peer_ms <- peer_ms + peer$ms * size[1] / length(genes)
  }
  fits <- fits$value
  worse <- mapply(function(gene, score) is_worse(model, fits, gene, score), genes, theirs)
  note("failed genes %d, careful ones %d", sum(fits$status != "ok"), sum(fits$careful))
  note("ms of summary(): %.5g", timed(summary(fits))$ms)
  fresh <- fresh_process_ms(model)
  note(
    "ms in a fresh R with default options: packages %.5g, fits %.5g, summary %.5g",
    fresh[1], fresh[2], fresh[3]
  )
  cat(sprintf(
    "%s\tf64\t%s\t%.5g\tgam\t%.5g\t%.3g\n", name, shape, median(ms), peer_ms, mean(worse) / 0.01
  ))
}

run_suite <- function(arguments) {
  name <- arguments[1]
  is_rounds <- grepl("^--rounds=[1-9][0-9]*$", arguments)
  rounds <- as.integer(c(sub(".*=", "", arguments[is_rounds]), 3)[1])
  row <- sub(paste0("^", name, ":?"), "", tail(arguments[!is_rounds], 1))
  if (row == "" || grepl(glob2rx(row), suite_rows[[name]])) row <- suite_rows[[name]]
  if (!grepl("^f64:[1-9][0-9]*x[1-9][0-9]*$", row)) {
    stop(row, " names no row: give f64:GENESxCELLS", call. = FALSE)
  }
  if (!file.exists(models)) stop(models, " is missing: set GAMNUM_TEST_SHARED", call. = FALSE)
  common$print_header(c("CPU", if (name == "r-genes-gpu") "GPU"))
  run_row(name, sub("^f64:", "", row), rounds)
}

arguments <- commandArgs(trailingOnly = TRUE)
if (arguments[1] == "--fresh") measure_fresh(arguments[2]) else run_suite(arguments)
