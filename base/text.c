#include "base/text.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The host's locale may write 1,5, which is neither JSON nor what an option takes. */
static locale_t enter_c_locale(void) { return uselocale(newlocale(LC_ALL_MASK, "C", NULL)); }

static void leave_c_locale(locale_t previous) {
    locale_t ours = uselocale(previous);
    if (ours != previous) {
        freelocale(ours);
    }
}

void gn_vformat(char *buffer, size_t size, const char *format, va_list arguments) {
    locale_t previous = enter_c_locale();
    (void)vsnprintf(buffer, size, format, arguments);
    leave_c_locale(previous);
}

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
    locale_t previous = enter_c_locale();
    *number = strtod(text, &end);
    leave_c_locale(previous);
    return end != text && *end == '\0';
}
