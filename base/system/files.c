#include "base/system/files.h"

#include "base/system/win32.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each system has the same few steps. They fail as POSIX's do, with -1 and errno. */
#ifdef _WIN32

#include <direct.h>
#include <io.h>

#define SLASHES "/\\"
typedef unsigned byte_count;

/* A path that does not fit becomes the empty one, which nothing has. */
#define WIDE(path) widened(path, (wchar_t[WIDE_PATH_LENGTH]){0})
static const wchar_t *widened(const char *path, wchar_t *wide) {
    return widen(path, wide) ? wide : L"";
}

bool gn_config_folder(char folder[GN_PATH_SIZE]) {
    const wchar_t *wide = _wgetenv(L"XDG_CONFIG_HOME");
    wide = wide && is_absolute(wide) ? wide : _wgetenv(L"" GN_HOME_VARIABLE);
    return wide && wide[0] && narrow(wide, folder, GN_PATH_SIZE);
}

static int open_to_read(const char *path) {
    return _wopen(WIDE(path), O_RDONLY | O_BINARY | O_NOINHERIT);
}

static void make_folder(const char *path) { (void)_wmkdir(WIDE(path)); }

/* No other running thread has this one's id. */
static int open_draft(const char *path, char *draft, size_t size) {
    (void)snprintf(draft, size, "%s.%lx", path, GetCurrentThreadId());
    return _wopen(WIDE(draft), O_WRONLY | O_CREAT | O_TRUNC | O_BINARY | O_NOINHERIT,
                  S_IREAD | S_IWRITE);
}

static int flush_to_disk(int file) { return _commit(file); }

/* Windows refuses while a reader or a virus scanner has either file open, which is never long. */
static int move_over(const char *draft, const char *path) {
    enum { TRIES = 50, PAUSE_MILLISECONDS = 10 };
    for (int tries = 0; tries < TRIES; tries++) {
        if (MoveFileExW(WIDE(draft), WIDE(path), MOVEFILE_REPLACE_EXISTING)) {
            return 0;
        }
        Sleep(PAUSE_MILLISECONDS);
    }
    errno = EACCES;
    return -1;
}

static void delete_file(const char *path) { (void)_wunlink(WIDE(path)); }

#else

#define SLASHES "/"
typedef size_t byte_count;

bool gn_config_folder(char folder[GN_PATH_SIZE]) {
    const char *top = getenv("XDG_CONFIG_HOME");
    const char *below = "";
    if (!top || top[0] != '/') {
        top = getenv(GN_HOME_VARIABLE);
        below = "/.config";
    }
    return top && top[0] && snprintf(folder, GN_PATH_SIZE, "%s%s", top, below) < GN_PATH_SIZE;
}

/* Without O_NONBLOCK, a pipe in the file's place would hang the host. */
static int open_to_read(const char *path) { return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); }

static void make_folder(const char *path) { (void)mkdir(path, 0700); }

static int open_draft(const char *path, char *draft, size_t size) {
    (void)snprintf(draft, size, "%s.XXXXXX", path);
    return mkostemp(draft, O_CLOEXEC);
}

static int flush_to_disk(int file) { return fsync(file); }
static int move_over(const char *draft, const char *path) { return rename(draft, path); }
static void delete_file(const char *path) { (void)unlink(path); }

#endif

int gn_read_file(const char *path, size_t most, char **text, size_t *length) {
    *text = NULL;
    *length = 0;
    int file = open_to_read(path);
    if (file < 0) {
        return errno == ENOTDIR ? ENOENT : errno;
    }
    *text = malloc(most + 1);
    ssize_t count = *text ? read(file, *text, (byte_count)most) : -1;
    int error = count >= 0 ? 0 : *text ? errno : ENOMEM;
    if (count >= 0) {
        *length = (size_t)count;
        (*text)[count] = '\0';
    }
    close(file);
    return error;
}

/* A folder that cannot be made shows when the file is. */
static void make_folders(const char *path) {
    char folder[GN_PATH_SIZE];
    for (const char *slash = strpbrk(path, SLASHES); slash; slash = strpbrk(slash + 1, SLASHES)) {
        (void)snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        make_folder(folder);
    }
}

static int write_all(int file, const char *text) {
    for (size_t left = strlen(text); left > 0;) {
        ssize_t count = write(file, text, (byte_count)left);
        if (count < 0) {
            return -1;
        }
        text += count;
        left -= (size_t)count;
    }
    return 0;
}

int gn_replace_file(const char *path, const char *text) {
    char draft[GN_PATH_SIZE + sizeof ".12345678"];
    if (strlen(path) >= GN_PATH_SIZE) {
        return ENAMETOOLONG;
    }
    make_folders(path);
    int file = open_draft(path, draft, sizeof draft);
    if (file < 0) {
        return errno;
    }
    int error = write_all(file, text) != 0 || flush_to_disk(file) != 0 ? errno : 0;
    close(file);
    error = error == 0 && move_over(draft, path) != 0 ? errno : error;
    if (error != 0) {
        delete_file(draft);
    }
    return error;
}
