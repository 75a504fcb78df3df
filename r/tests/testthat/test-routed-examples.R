# tests/bench/r-help replays every page.
test_that("the examples of mgcv's help run whole, and gamnum's fits are mgcv's", {
  skip_if_not(file.exists(system.file("help", "mgcv.rdb", package = "mgcv")), "mgcv has no help")
  pages <- tools::Rd_db("mgcv")
  attached <- search()
  withr::defer(for (entry in setdiff(search(), attached)) detach(entry, character.only = TRUE))
  withr::local_preserve_seed()
  for (name in c("anova.gam", "concurvity", "gam.check", "predict.gam", "sp.vcov", "vcov.gam")) {
    code <- example_code(pages[[paste0(name, ".Rd")]])
    found <- replay_example(code, new.env(parent = globalenv()))
    expect_identical(found$errors[!is.na(found$errors)], character(), label = name)
    expect_identical(unique(found$runs), "gamnum", label = name)
    expect_true(all(found$outcomes %in% c("agrees", "lower", "level")), label = name)
  }
})
