/* Numbers to and from text, the same in every locale. */
#ifndef GN_BASE_TEXT_H
#define GN_BASE_TEXT_H

#include "base/system/c_locale.h"

#include <stdbool.h>

/* These, like gn_vformat, cut what does not fit, and always terminate. */
void gn_format(char *buffer, size_t size, const char *format, ...) GN_PRINTF(3, 4);
void gn_append(char *buffer, size_t size, const char *format, ...) GN_PRINTF(3, 4);

/* True if the whole text is one number. */
bool gn_parse_number(const char *text, double *number);

#endif
