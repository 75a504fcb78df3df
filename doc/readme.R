# Runs the README's first example, draws its plot, and times its fit beside bam's.
# From the repository's root: Rscript doc/readme.R [BAM-THREADS]
readme <- readLines("README.md")
fences <- grep("^```", readme)
example <- parse(text = readme[(fences[1] + 1):(fences[2] - 1)])

invisible(loadNamespace("mgcv")) # which both sides need, so that neither time includes it
png("doc/readme.png", width = 1440, height = 680, res = 140, type = "cairo")
par(mar = c(3.5, 4.5, 1.5, 1), mgp = c(2.3, 0.7, 0))
seconds <- vapply(example, function(step) system.time(eval(step, globalenv()))[["elapsed"]], 0)
invisible(dev.off())
cat("fit_gam:", seconds[grep("fit_gam", as.character(example), fixed = TRUE)], "s\n")

threads <- as.integer(c(commandArgs(trailingOnly = TRUE), 1)[1])
time <- system.time(
  peer <- mgcv::bam(model, binomial(), visits, discrete = TRUE, nthreads = threads)
)
cat("bam:", time[["elapsed"]], "s with nthreads =", threads, "\n")

error <- function(fit) signif(sqrt(mean((fit$linear.predictors - risk)^2)), 3)
cat("error in the linear predictor: fit_gam", error(fit), "and bam", error(peer), "\n")
