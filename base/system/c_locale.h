/* vsnprintf and strtod as in the C locale. The host's may write 1,5, which is neither JSON nor what
 * an option takes. */
#ifndef GN_BASE_SYSTEM_C_LOCALE_H
#define GN_BASE_SYSTEM_C_LOCALE_H

#include "base/system/compiler.h"

#include <stdarg.h>

void gn_vformat(char *buffer, size_t size, const char *format, va_list arguments) GN_PRINTF(3, 0);
double gn_strtod(const char *text, char **end);

#endif
