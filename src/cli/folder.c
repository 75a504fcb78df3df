#include "src/cli/folder.h"

#include "src/cli/matrix_market.h"
#include "src/cli/messages.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct file_paths {
    char draft[PATH_MAX], final[PATH_MAX];
} file_paths;

static bool cannot_write(const char *path, int error) {
    return CLI_FAIL("cannot write %s: %s", path, strerror(error));
}

bool cli_folder_prepare(const char *folder, bool *created) {
    char path[PATH_MAX];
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

/* False if the draft's path, which is the longer, does not fit. */
static bool make_paths(const char *folder, const cli_matrix *matrix, file_paths *paths) {
    (void)snprintf(paths->final, PATH_MAX, "%s/%s", folder, matrix->name);
    return snprintf(paths->draft, PATH_MAX, "%s/.%s.%d", folder, matrix->name, getpid()) < PATH_MAX;
}

static bool write_draft(const char *folder, const cli_matrix *matrix) {
    file_paths paths;
    struct stat existing;
    if (!make_paths(folder, matrix, &paths)) {
        return cannot_write(folder, ENAMETOOLONG);
    }
    if (lstat(paths.final, &existing) == 0 && S_ISDIR(existing.st_mode)) {
        return cannot_write(paths.final, EISDIR);
    }
    FILE *stream = fopen(paths.draft, "wx");
    if (!stream) {
        return cannot_write(paths.final, errno);
    }
    cli_write_matrix(stream, matrix);
    bool ok = !ferror(stream) || cannot_write(paths.final, errno);
    return (fclose(stream) == 0 && ok) || (ok && cannot_write(paths.final, errno));
}

bool cli_folder_write(const char *folder, const cli_matrix *matrices, int count) {
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        ok = write_draft(folder, &matrices[i]);
    }
    for (int i = 0; i < count; i++) {
        file_paths paths;
        if (make_paths(folder, &matrices[i], &paths)) {
            ok = ok && (rename(paths.draft, paths.final) == 0 || cannot_write(paths.final, errno));
            if (!ok) {
                (void)unlink(paths.draft);
            }
        }
    }
    return ok;
}
