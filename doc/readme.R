# Runs the README's first example, draws its plot, and times its fit beside bam's.
# From the repository's root: OPENBLAS_NUM_THREADS=1 Rscript doc/readme.R
options(gamnum.device = "cpu", gamnum.threads = 1)
readme <- readLines("README.md")
fences <- grep("^```", readme)
example <- parse(text = readme[(fences[1] + 1):(fences[2] - 1)])

report <- function(name, time) {
  cat(name, "took", time[["elapsed"]], "s, and", sum(time[1:2]), "s of processor time\n")
}

invisible(loadNamespace("mgcv")) # which both sides need, so that neither time includes it
png("doc/readme.png", width = 1440, height = 680, res = 140, type = "cairo")
par(mar = c(3.5, 4.5, 1.5, 1), mgp = c(2.3, 0.7, 0))
times <- lapply(example, function(step) system.time(eval(step, globalenv())))
invisible(dev.off())
report("fit_gam", times[[grep("fit_gam", as.character(example), fixed = TRUE)]])
report("bam", system.time(peer <- mgcv::bam(model, binomial(), visits, discrete = TRUE)))

error <- function(fit) signif(sqrt(mean((fit$linear.predictors - risk)^2)), 3)
cat("error in the linear predictor: fit_gam", error(fit), "and bam", error(peer), "\n")
