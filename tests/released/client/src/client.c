#include "checks.h"

SEXP failures_through_table(void) { return Rf_ScalarInteger(count_failures()); }
