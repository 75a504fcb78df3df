/* Results are written as hidden drafts. Once all are complete, every old result is removed, and
 * only then do the drafts take their names. A process killed at any point leaves files of one run.
 */
#include "src/cli/files/folder.h"

#include "src/cli/files/matrix_market.h"
#include "src/cli/files/messages.h"
#include "src/cli/files/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct file_paths {
    char draft[PATH_MAX], final[PATH_MAX];
    bool too_long;
} file_paths;

static file_paths paths_of(const cli_output *output, const char *name) {
    file_paths paths;
    paths.too_long =
        snprintf(paths.final, PATH_MAX, "%s/%s", output->folder, name) >= PATH_MAX ||
        snprintf(paths.draft, PATH_MAX, "%s/.%s.%d", output->folder, name, getpid()) >= PATH_MAX;
    return paths;
}

static bool cannot_write(const char *path, int error) {
    return CLI_FAIL("cannot write %s: %s", path, strerror(error));
}

/* ---- Before the work ---- */

bool cli_folder_prepare(const cli_output *output, bool *created) {
    const char *folder = output->folder;
    char path[PATH_MAX];
    if (!folder) {
        return true;
    }
    if (snprintf(path, sizeof path, "%s/", folder) >= (int)sizeof path) {
        return cannot_write(folder, ENAMETOOLONG);
    }
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(path, ACCESSPERMS) == 0) {
            *created = true;
        } else if (errno != EEXIST) {
            return cannot_write(folder, errno);
        }
        *slash = '/';
    }
    return access(path, W_OK | X_OK) == 0 || cannot_write(folder, errno);
}

static bool is_input(const cli_output *output, const char *path) {
    struct stat file;
    if (stat(path, &file) != 0) {
        return false;
    }
    for (const char **name = output->inputs; *name; name++) {
        struct stat input;
        if ((cli_is_stdin(*name) ? fstat(STDIN_FILENO, &input) : stat(*name, &input)) == 0 &&
            input.st_dev == file.st_dev && input.st_ino == file.st_ino) {
            return true;
        }
    }
    return false;
}

/* A file that this run does not write may be the user's own, under the same name. */
static bool must_go(cli_result_files files, int index, const char *path) {
    return index < files.written || cli_is_own_output(path);
}

bool cli_folder_check(const cli_output *output, cli_result_files files) {
    for (int i = 0; output->folder && i < files.count; i++) {
        file_paths paths = paths_of(output, files.names[i]);
        struct stat existing;
        if (paths.too_long) {
            return cannot_write(output->folder, ENAMETOOLONG);
        }
        if (lstat(paths.final, &existing) != 0 || !must_go(files, i, paths.final)) {
            continue;
        }
        if (S_ISDIR(existing.st_mode)) {
            return cannot_write(paths.final, EISDIR);
        }
        if (i >= files.written && is_input(output, paths.final)) {
            return CLI_FAIL("%s is an input, and would pass for one of this fit's results: give "
                            "--out another folder",
                            paths.final);
        }
    }
    return true;
}

/* ---- Signals wait until the folder is tidy ---- */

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

/* ---- Writing ---- */

static bool write_draft(const cli_output *output, const char *name, const cli_matrix *matrix) {
    file_paths paths = paths_of(output, name);
    (void)unlink(paths.draft); /* of a killed process with the same id, as in a container */
    FILE *stream = fopen(paths.draft, "wx");
    if (!stream) {
        return cannot_write(paths.final, errno);
    }
    cli_write_matrix(stream, matrix, output->triplets, &pending_signal);
    bool ok = !ferror(stream) || cannot_write(paths.final, errno);
    return (fclose(stream) == 0 && ok) || (ok && cannot_write(paths.final, errno));
}

static bool replace_results(const cli_output *output, cli_result_files files) {
    /* Commands that share a folder take turns, where its file system has locks. */
    int lock = open(output->folder, O_RDONLY | O_DIRECTORY);
    if (lock >= 0) {
        (void)flock(lock, LOCK_EX);
    }
    bool ok = true;
    for (int i = 0; ok && i < files.count; i++) {
        file_paths paths = paths_of(output, files.names[i]);
        ok = !must_go(files, i, paths.final) || unlink(paths.final) == 0 || errno == ENOENT ||
             cannot_write(paths.final, errno);
    }
    for (int i = 0; ok && i < files.written; i++) {
        file_paths paths = paths_of(output, files.names[i]);
        ok = rename(paths.draft, paths.final) == 0 || cannot_write(paths.final, errno);
    }
    if (lock >= 0) {
        (void)close(lock);
    }
    return ok;
}

bool cli_folder_write(const cli_output *output, cli_result_files files,
                      const cli_matrix *matrices) {
    if (!output->folder) {
        return true;
    }
    if (!cli_folder_check(output, files)) {
        return false;
    }
    handle_stop_signals(note_signal);
    bool ok = true;
    for (int i = 0; ok && i < files.written; i++) {
        ok = write_draft(output, files.names[i], &matrices[i]) && !pending_signal;
    }
    ok = ok && replace_results(output, files);
    for (int i = 0; !ok && i < files.written; i++) {
        file_paths paths = paths_of(output, files.names[i]);
        (void)unlink(paths.draft);
    }
    handle_stop_signals(SIG_DFL);
    if (pending_signal) {
        (void)raise(pending_signal);
    }
    return ok;
}
