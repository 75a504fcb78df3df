#include "base/text.h"

#include <string.h>

void gn_format(char *buffer, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    gn_vformat(buffer, size, format, arguments);
    va_end(arguments);
}

void gn_append(char *buffer, size_t size, const char *format, ...) {
    size_t used = strlen(buffer);
    va_list arguments;
    va_start(arguments, format);
    gn_vformat(buffer + used, size - used, format, arguments);
    va_end(arguments);
}

bool gn_parse_number(const char *text, double *number) {
    char *end = NULL;
    *number = gn_strtod(text, &end);
    return end != text && *end == '\0';
}
