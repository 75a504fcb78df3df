# The suite corpus. The arguments are the folder of the tests' helpers, then those of its script.
arguments <- commandArgs(trailingOnly = TRUE)
for (name in c("helper-compare.R", "helper-corpus.R")) source(file.path(arguments[1], name))
span <- c(sub("^corpus:", "", grep("^corpus:", arguments, value = TRUE)), "1-2000")[1]
if (!grepl("^[0-9]{1,9}-[0-9]{1,9}(:(REML|ML|GCV[.]Cp))?$", span)) {
  stop(span, " names no seeds: give FIRST-LAST, and perhaps :REML, :ML or :GCV.Cp", call. = FALSE)
}
parts <- c(strsplit(span, "[-:]")[[1]], "REML")
ends <- as.integer(parts[1:2])
cat(sprintf(
  "# R %s, mgcv %s, gamnum %s\n", getRversion(), packageVersion("mgcv"), packageVersion("gamnum")
))
invisible(lapply(c("mgcv", "gamnum"), loadNamespace))
cores <- as.integer(system2("nproc", env = "OMP_NUM_THREADS=", stdout = TRUE))

# mgcv crashes on a few models. A batch that dies is run again, with a process for each seed.
judge_seeds <- function(batches) {
  judge_batch <- function(seeds) do.call(rbind, lapply(seeds, judge_corpus_model, parts[3]))
  # mclapply() would run a single job in this process.
  found <- suppressWarnings(parallel::mclapply(
    c(batches, list(NULL)), judge_batch,
    mc.cores = max(cores, 2), mc.preschedule = FALSE
  ))[seq_along(batches)]
  is_lost <- !vapply(found, is.data.frame, NA)
  lost <- unlist(batches[is_lost])
  if (all(lengths(batches) == 1)) {
    cat(sprintf("# seed %d ended its process, and is left out\n", lost), sep = "")
    lost <- NULL
  }
  do.call(rbind, c(found[!is_lost], if (length(lost) > 0) list(judge_seeds(as.list(lost)))))
}

seeds <- ends[1]:ends[2]
models <- judge_seeds(unname(split(seeds, seeds %/% 20)))

with(models[!is.na(models$cause), ], cat(sprintf(
  "# seed %d, %s with the %s link by %s, %d rows: %.3g above; %s\n",
  seed, family, link, method, rows, excess, cause
), sep = ""))

# `agree` counts the fits within 1e-3 of mgcv's, `lower` the others that score lower, and
# `higher` the rest.
print_group <- function(name, group) {
  beyond <- function(gap) sum(group$excess / gap > 1, na.rm = TRUE)
  agrees <- group$gap < 1e-3 & !is.na(group$gap)
  cat(
    "corpus", name, nrow(group), sum(group$failed), vapply(c(0.5, -0.5, 0.01, -0.01), beyond, 0),
    sum(agrees), sum(!agrees & group$excess < 0, na.rm = TRUE), sum(!is.na(group$cause)),
    sprintf("%.2f\n", mean(group$trials, na.rm = TRUE)),
    sep = "\t"
  )
}

cat("suite\tmgcv\tmodels\tfailed\tabove_0.5\tbelow_0.5\tabove_0.01\tbelow_0.01\t")
cat("agree\tlower\thigher\ttrials\n")
outcome <- ifelse(is.na(models$excess), "no fit", ifelse(models$sound, "converged", "warned"))
for (name in unique(outcome)) print_group(name, models[outcome == name, ])
if (is_further(ends[2])) {
  converged <- models[outcome == "converged", ]
  groups <- c(split(converged, converged$method), split(converged, converged$family))
  for (name in names(groups)) print_group(paste("converged:", name), groups[[name]])
}
