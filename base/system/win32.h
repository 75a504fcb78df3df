/* The Windows API, for this folder's .c files alone. Paths are UTF-8 everywhere else. */
#ifndef GN_BASE_SYSTEM_WIN32_H
#define GN_BASE_SYSTEM_WIN32_H

#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN
#include <stdbool.h>
#include <windows.h>

enum { WIDE_PATH_LENGTH = 4096 };

static inline bool widen(const char *text, wchar_t wide[WIDE_PATH_LENGTH]) {
    return MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, WIDE_PATH_LENGTH) > 0;
}

static inline bool narrow(const wchar_t *wide, char *text, size_t size) {
    bool fits = WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, (int)size, NULL, NULL) > 0;
    text[fits ? size - 1 : 0] = '\0';
    return fits;
}

static inline bool is_slash(wchar_t letter) { return letter == L'\\' || letter == L'/'; }

/* As in C:\folder or \\server\share. */
static inline bool is_absolute(const wchar_t *path) {
    return path[0] &&
           (is_slash(path[0]) ? is_slash(path[1]) : path[1] == L':' && is_slash(path[2]));
}

#endif

#endif
