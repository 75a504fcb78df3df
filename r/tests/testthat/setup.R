# The user's own calibration would change the routes, and calibrate_routes() would replace it.
withr::local_envvar(XDG_CONFIG_HOME = tempfile(), .local_envir = teardown_env())
