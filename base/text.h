/* Numbers to and from text, the same in every locale. */
#ifndef GN_BASE_TEXT_H
#define GN_BASE_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#define GN_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* These cut what does not fit, and always terminate. */
void gn_format(char *buffer, size_t size, const char *format, ...) GN_PRINTF(3, 4);
void gn_append(char *buffer, size_t size, const char *format, ...) GN_PRINTF(3, 4);
void gn_vformat(char *buffer, size_t size, const char *format, va_list arguments) GN_PRINTF(3, 0);

/* True if the whole text is one number. */
bool gn_parse_number(const char *text, double *number);

#endif
