#include "base/system/c_locale.h"

#include "base/system/threads.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

#ifdef __APPLE__
#include <xlocale.h>
#endif

#ifdef _WIN32

typedef struct host_locale {
    int thread_mode;
    char name[256]; /* empty if it already has a decimal point */
} host_locale;

/* The old msvcrt.dll has one locale for the whole process, so our threads take turns with it. */
static gn_mutex turn = GN_MUTEX_INITIALIZER;

static void enter_c_locale(host_locale *host) {
    gn_lock(&turn);
    *host = (host_locale){0};
    if (strcmp(localeconv()->decimal_point, ".") != 0) {
        host->thread_mode = _configthreadlocale(_ENABLE_PER_THREAD_LOCALE);
        strncat(host->name, setlocale(LC_NUMERIC, NULL), sizeof host->name - 1);
        setlocale(LC_NUMERIC, "C");
    }
}

static void leave_c_locale(const host_locale *host) {
    if (host->name[0]) {
        setlocale(LC_NUMERIC, host->name);
    }
    if (host->thread_mode == _DISABLE_PER_THREAD_LOCALE) {
        _configthreadlocale(_DISABLE_PER_THREAD_LOCALE);
    }
    gn_unlock(&turn);
}

#else

typedef locale_t host_locale;

static void enter_c_locale(host_locale *host) {
    *host = uselocale(newlocale(LC_ALL_MASK, "C", NULL));
}

static void leave_c_locale(const host_locale *host) {
    locale_t ours = uselocale(*host);
    if (ours != *host) {
        freelocale(ours);
    }
}

#endif

void gn_vformat(char *buffer, size_t size, const char *format, va_list arguments) {
    host_locale host;
    enter_c_locale(&host);
    (void)vsnprintf(buffer, size, format, arguments);
    leave_c_locale(&host);
}

double gn_strtod(const char *text, char **end) {
    host_locale host;
    enter_c_locale(&host);
    double number = strtod(text, end);
    leave_c_locale(&host);
    return number;
}
