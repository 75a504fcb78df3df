/* What the command needs that differs between systems. posix.c and windows.c each define it all. */
#ifndef CLI_FILES_SYSTEM_H
#define CLI_FILES_SYSTEM_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

enum { CLI_PATH_SIZE = 4096 };

/* Comes before any input or output. */
void cli_start_process(void);

double cli_physical_memory_bytes(void);

/* ---- Files. Their bytes pass unchanged, and a failure sets errno. ---- */

FILE *cli_open_to_read(const char *path);

/* Fails if the file exists. */
FILE *cli_create_file(const char *path);

/* As POSIX's getline. */
ssize_t cli_read_line(char **line, size_t *capacity, FILE *stream);

bool cli_is_regular_file(const char *path);

/* With `other` NULL, compares with standard input. */
bool cli_is_same_file(const char *path, const char *other);

/* Why what is at `path` cannot be removed, as far as that shows beforehand, or NULL. */
const char *cli_obstacle_to_removal(const char *path);

/* ---- Folders ---- */

/* The characters that divide a path. */
extern const char cli_separators[];

/* What goes between this folder and a name in it. */
const char *cli_separator_after(const char *folder);

/* These return 0, or a value of errno. */
int cli_make_folder(const char *path);
int cli_check_folder_takes_files(const char *path);

/* Waits for other commands that hold the lock. Where there are no locks, these do nothing. */
intptr_t cli_lock_folder(const char *path);
void cli_unlock_folder(intptr_t lock);

/* ---- Signals, or Ctrl-C ---- */

/* From now on a request to stop only makes the returned flag nonzero. */
const volatile sig_atomic_t *cli_defer_stops(void);

/* Ends the process if a request came meanwhile. */
void cli_allow_stops(void);

#endif
