/* Results are written as hidden drafts. Once all are complete, every old result is removed, and
 * only then do the drafts take their names. A process killed at any point leaves files of one run.
 */
#include "src/cli/files/folder.h"

#include "src/cli/files/matrix_market.h"
#include "src/cli/files/messages.h"
#include "src/cli/files/system.h"
#include "src/cli/files/writer.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

typedef struct file_paths {
    char draft[CLI_PATH_SIZE], final[CLI_PATH_SIZE];
    bool too_long;
} file_paths;

static file_paths paths_of(const cli_output *output, const char *name) {
    const char *folder = output->folder;
    const char *separator = cli_separator_after(folder);
    file_paths paths;
    int final = snprintf(paths.final, CLI_PATH_SIZE, "%s%s%s", folder, separator, name);
    int draft =
        snprintf(paths.draft, CLI_PATH_SIZE, "%s%s.%s.%d", folder, separator, name, getpid());
    paths.too_long = final >= CLI_PATH_SIZE || draft >= CLI_PATH_SIZE;
    return paths;
}

static bool cannot_write(const char *path, int error) {
    return CLI_FAIL("cannot write %s: %s", path, strerror(error));
}

/* ---- Before the work ---- */

bool cli_folder_prepare(const cli_output *output, bool *created) {
    const char *folder = output->folder;
    char path[CLI_PATH_SIZE];
    if (!folder) {
        return true;
    }
    if (snprintf(path, sizeof path, "%s/", folder) >= (int)sizeof path) {
        return cannot_write(folder, ENAMETOOLONG);
    }
    /* A failure counts only if nothing beyond it exists, as a share does beyond \\server. */
    int failure = 0;
    for (char *end = path; (end = strpbrk(end + 1, cli_separators));) {
        char separator = *end;
        *end = '\0';
        int error = cli_make_folder(path);
        *end = separator;
        *created |= error == 0;
        if (error == 0 || error == EEXIST) {
            failure = 0;
        } else if (failure == 0) {
            failure = error;
        }
    }
    failure = failure ? failure : cli_check_folder_takes_files(path);
    return failure == 0 || cannot_write(folder, failure);
}

static bool is_input(const cli_output *output, const char *path) {
    for (const char **name = output->inputs; *name; name++) {
        if (cli_is_same_file(path, cli_is_stdin(*name) ? NULL : *name)) {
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
        if (paths.too_long) {
            return cannot_write(output->folder, ENAMETOOLONG);
        }
        if (!must_go(files, i, paths.final)) {
            continue;
        }
        const char *obstacle = cli_obstacle_to_removal(paths.final);
        if (obstacle) {
            return CLI_FAIL("cannot write %s: %s", paths.final, obstacle);
        }
        if (i >= files.written && is_input(output, paths.final)) {
            return CLI_FAIL("%s is an input, and would pass for one of this fit's results: give "
                            "--out another folder",
                            paths.final);
        }
    }
    return true;
}

/* ---- Writing ---- */

static bool write_draft(const cli_output *output, const char *name, const cli_matrix *matrix,
                        const volatile sig_atomic_t *stop) {
    file_paths paths = paths_of(output, name);
    (void)unlink(paths.draft); /* of a killed process with the same id, as in a container */
    FILE *stream = cli_create_file(paths.draft);
    if (!stream) {
        return cannot_write(paths.final, errno);
    }
    cli_write_matrix(stream, matrix, output->triplets, stop);
    bool ok = !ferror(stream) || cannot_write(paths.final, errno);
    return (fclose(stream) == 0 && ok) || (ok && cannot_write(paths.final, errno));
}

static bool replace_results(const cli_output *output, cli_result_files files) {
    intptr_t lock = cli_lock_folder(output->folder);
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
    cli_unlock_folder(lock);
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
    /* A request to stop waits until the folder is tidy. */
    const volatile sig_atomic_t *stop = cli_defer_stops();
    bool ok = true;
    for (int i = 0; ok && i < files.written; i++) {
        ok = write_draft(output, files.names[i], &matrices[i], stop) && !*stop;
    }
    ok = ok && replace_results(output, files);
    for (int i = 0; !ok && i < files.written; i++) {
        file_paths paths = paths_of(output, files.names[i]);
        (void)unlink(paths.draft);
    }
    cli_allow_stops();
    return ok;
}
