# A fit inherits from "glm" and "lm", as mgcv's functions need. The methods that mgcv leaves to
# those classes would ignore the penalties or the smooths. A routed fit stands for one of mgcv's, so
# it goes on to them as that would.
refuse_unless_routed <- function(object, name, instead = "") {
  if (!is_routed(object)) {
    abort("unsupported", paste0(name, "() does not support a fit from fit_gam()", instead))
  }
}

add1.gamnum_gam <- function(object, scope, ...) {
  refuse_unless_routed(object, "add1", ": compare fits with AIC() or anova()")
  NextMethod()
}

drop1.gamnum_gam <- function(object, scope, ...) {
  refuse_unless_routed(object, "drop1", ": anova() tests each term")
  NextMethod()
}

# mgcv has no method, but gratia registers one.
confint.gamnum_gam <- function(object, parm, level = 0.95, ...) {
  if (is.null(utils::getS3method("confint", "gam", optional = TRUE))) {
    refuse_unless_routed(object, "confint", ": confint.default() gives intervals from vcov()")
  }
  NextMethod()
}

dummy.coef.gamnum_gam <- function(object, ...) {
  refuse_unless_routed(object, "dummy.coef")
  NextMethod()
}

effects.gamnum_gam <- function(object, ...) {
  refuse_unless_routed(object, "effects")
  NextMethod()
}

kappa.gamnum_gam <- function(z, ...) {
  refuse_unless_routed(z, "kappa")
  NextMethod()
}

rstandard.gamnum_gam <- function(model, ...) {
  refuse_unless_routed(model, "rstandard")
  NextMethod()
}

rstudent.gamnum_gam <- function(model, ...) {
  refuse_unless_routed(model, "rstudent")
  NextMethod()
}

hatvalues.gamnum_gam <- function(model, ...) stats::naresid(model$na.action, model$hat)

# The default would count each penalized coefficient as a whole degree of freedom.
sigma.gamnum_gam <- function(object, ...) {
  if (is_routed(object)) NextMethod() else sqrt(object$deviance / object$df.residual)
}

# Under na.exclude, mgcv's plot, vcov and cooks.distance pair padded rows with unpadded ones.
unpadded <- function(object) {
  if (inherits(object$na.action, "exclude")) object$na.action <- NULL
  object
}

cooks.distance.gamnum_gam <- function(model, ...) {
  leverage <- stats::hatvalues(model)
  stats::residuals(model, "scaled.pearson")^2 * leverage / (1 - leverage)^2 / sum(model$edf)
}

# insight goes by an object's first class alone.
find_statistic.gamnum_gam <- function(x, ...) { # nolint: object_name_linter. It is a method.
  insight::find_statistic(`oldClass<-`(x, setdiff(oldClass(x), "gamnum_gam")), ...)
}
