# Names the checkout, so that R CMD build can find the C library without links: see tools/core.sh.
# pkgbuild runs this by itself, for pak and remotes. By hand, from any folder:
#   Rscript r/bootstrap.R
script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
setwd(dirname(gsub("~+~", " ", script, fixed = TRUE))) # Rscript's code for a space

# pak copies a local package's folder alone, and records where it was.
reference <- read.dcf("DESCRIPTION", "RemotePkgRef")
original <- sub(".*local::([^?]*).*", "\\1", grep("local::", reference, value = TRUE))

candidates <- file.path(c(".", original), "..")
found <- candidates[file.exists(file.path(candidates, "include", "gamnum.h"))]
if (length(found)) cat(normalizePath(found[1], winslash = "/"), file = "tools/checkout")

# pak's git client and R's unzip() lose the modes of files too.
Sys.chmod(c("cleanup", "configure"), "755")
