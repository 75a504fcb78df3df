library(testthat)
library(gamnum)

test_check("gamnum")
