# The user's own calibration would change the routes, and calibrate_routes() would replace it.
withr::local_envvar(
  XDG_CONFIG_HOME = tempfile(), R_USER_CONFIG_DIR = NA, .local_envir = teardown_env()
)
set_calibration_folder()

# Most of the tests' functions run too few times to repay compiling them.
jit_level <- compiler::enableJIT(0)
withr::defer(compiler::enableJIT(jit_level), teardown_env())
