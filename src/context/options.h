#ifndef GN_CONTEXT_OPTIONS_H
#define GN_CONTEXT_OPTIONS_H

#include "src/context/context.h"

/* Gives every option its default, then the value of its variable where that is set. */
gamnum_status gn_options_start(gamnum_context *context);

#endif
