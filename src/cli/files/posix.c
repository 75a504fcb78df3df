#include "src/cli/files/system.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Past a limit on file size, let the write fail, so that it is reported and cleaned up. */
void cli_start_process(void) { (void)signal(SIGXFSZ, SIG_IGN); }

double cli_physical_memory_bytes(void) {
    return (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
}

/* ---- Files ---- */

FILE *cli_open_to_read(const char *path) { return fopen(path, "r"); }
FILE *cli_create_file(const char *path) { return fopen(path, "wx"); }

ssize_t cli_read_line(char **line, size_t *capacity, FILE *stream) {
    return getline(line, capacity, stream);
}

bool cli_is_regular_file(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode);
}

bool cli_is_same_file(const char *path, const char *other) {
    struct stat first;
    struct stat second;
    return stat(path, &first) == 0 &&
           (other ? stat(other, &second) : fstat(STDIN_FILENO, &second)) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

const char *cli_obstacle_to_removal(const char *path) {
    struct stat entry;
    return lstat(path, &entry) == 0 && S_ISDIR(entry.st_mode) ? strerror(EISDIR) : NULL;
}

/* ---- Folders ---- */

const char cli_separators[] = "/";

const char *cli_separator_after(const char *folder) {
    (void)folder;
    return "/";
}

int cli_make_folder(const char *path) { return mkdir(path, ACCESSPERMS) == 0 ? 0 : errno; }

int cli_check_folder_takes_files(const char *path) {
    return access(path, W_OK | X_OK) == 0 ? 0 : errno;
}

intptr_t cli_lock_folder(const char *path) {
    int folder = open(path, O_RDONLY | O_DIRECTORY);
    if (folder >= 0) {
        (void)flock(folder, LOCK_EX);
    }
    return folder;
}

void cli_unlock_folder(intptr_t lock) {
    if (lock >= 0) {
        (void)close((int)lock);
    }
}

/* ---- Signals ---- */

static const int stop_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU};
static volatile sig_atomic_t pending_signal;

static void note_signal(int number) { pending_signal = number; }

/* A signal that the caller ignores, as nohup does, stays ignored. */
static void handle_stop_signals(void (*handler)(int)) {
    for (size_t i = 0; i < sizeof stop_signals / sizeof *stop_signals; i++) {
        struct sigaction current;
        if (sigaction(stop_signals[i], NULL, &current) == 0 && current.sa_handler != SIG_IGN) {
            (void)signal(stop_signals[i], handler);
        }
    }
}

const volatile sig_atomic_t *cli_defer_stops(void) {
    handle_stop_signals(note_signal);
    return &pending_signal;
}

void cli_allow_stops(void) {
    handle_stop_signals(SIG_DFL);
    if (pending_signal) {
        (void)raise(pending_signal);
    }
}
