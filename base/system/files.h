/* Small files, read and written whole and byte for byte. On Windows, paths are UTF-8. */
#ifndef GN_BASE_SYSTEM_FILES_H
#define GN_BASE_SYSTEM_FILES_H

#include <stdbool.h>
#include <stddef.h>

enum { GN_PATH_SIZE = 4096 };

/* The user's folder for settings: XDG_CONFIG_HOME if that is absolute, or else the system's usual
 * one, which the variable GN_HOME_VARIABLE leads to. False if there is none. */
bool gn_config_folder(char folder[GN_PATH_SIZE]);
#ifdef _WIN32
#define GN_HOME_VARIABLE "APPDATA"
#else
#define GN_HOME_VARIABLE "HOME"
#endif

/* Reads up to `most` bytes into *text, for free(), and ends them with a null. Returns zero or an
 * errno, which is ENOENT if nothing has that path. */
int gn_read_file(const char *path, size_t most, char **text, size_t *length);

/* Makes the missing folders, and replaces the file in one step, so that a reader sees the old text
 * or the new. Returns zero or an errno. */
int gn_replace_file(const char *path, const char *text);

#endif
