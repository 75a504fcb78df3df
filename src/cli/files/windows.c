/* The command's manifest makes UTF-8 its code page, so arguments and paths hold any name. */
#include "src/cli/files/system.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <windows.h>

/* ---- The console and Ctrl-C ---- */

static UINT console_code_page;
static SRWLOCK deferring = SRWLOCK_INIT;
static volatile sig_atomic_t stop_is_pending;

/* The console outlives the command. */
static void restore_console(void) { SetConsoleOutputCP(console_code_page); }

/* Windows calls this on a thread of its own, for Ctrl-C or a closing console. */
static BOOL WINAPI await_stop(DWORD event) {
    (void)event;
    stop_is_pending = 1;
    AcquireSRWLockExclusive(&deferring);
    restore_console();
    ExitProcess(STATUS_CONTROL_C_EXIT);
}

const volatile sig_atomic_t *cli_defer_stops(void) {
    AcquireSRWLockExclusive(&deferring);
    return &stop_is_pending;
}

void cli_allow_stops(void) {
    ReleaseSRWLockExclusive(&deferring);
    if (stop_is_pending) {
        Sleep(INFINITE);
    }
}

void cli_start_process(void) {
    console_code_page = GetConsoleOutputCP();
    SetConsoleOutputCP(GetACP());
    (void)atexit(restore_console);
    SetConsoleCtrlHandler(await_stop, TRUE);
    /* Typed input ends with Ctrl-Z, which only text mode knows. */
    if (!_isatty(_fileno(stdin))) {
        (void)_setmode(_fileno(stdin), _O_BINARY);
    }
    (void)_setmode(_fileno(stdout), _O_BINARY);
    (void)_setmode(_fileno(stderr), _O_BINARY);
}

double cli_physical_memory_bytes(void) {
    MEMORYSTATUSEX memory = {.dwLength = sizeof memory};
    GlobalMemoryStatusEx(&memory);
    return (double)memory.ullTotalPhys;
}

/* ---- Files ---- */

static bool exists(const char *path) { return GetFileAttributesA(path) != INVALID_FILE_ATTRIBUTES; }

static bool has_attribute(const char *path, DWORD attribute) {
    DWORD attributes = GetFileAttributesA(path);
    return attributes != INVALID_FILE_ATTRIBUTES && attributes & attribute;
}

static bool is_folder(const char *path) { return has_attribute(path, FILE_ATTRIBUTE_DIRECTORY); }

/* Opens a file or a folder, and hinders no other program. */
static HANDLE open_entry(const char *path, DWORD access) {
    return CreateFileA(path, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                       OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
}

FILE *cli_open_to_read(const char *path) {
    if (is_folder(path)) {
        errno = EISDIR; /* fopen would blame permissions */
        return NULL;
    }
    return fopen(path, "rb");
}

FILE *cli_create_file(const char *path) {
    int file = _open(path, _O_WRONLY | _O_CREAT | _O_EXCL | _O_BINARY, _S_IREAD | _S_IWRITE);
    return file < 0 ? NULL : _fdopen(file, "wb");
}

/* By characters, since fgets would hide a null byte. */
ssize_t cli_read_line(char **line, size_t *capacity, FILE *stream) {
    size_t length = 0;
    for (int next = 0; next != '\n' && (next = _fgetc_nolock(stream)) != EOF;) {
        if (length + 2 > *capacity) {
            size_t larger = 2 * *capacity + 128;
            char *moved = realloc(*line, larger);
            if (!moved) {
                return -1;
            }
            *line = moved;
            *capacity = larger;
        }
        (*line)[length++] = (char)next;
        (*line)[length] = '\0';
    }
    return length > 0 && !ferror(stream) ? (ssize_t)length : -1;
}

bool cli_is_regular_file(const char *path) {
    struct _stat64 file;
    return _stat64(path, &file) == 0 && S_ISREG(file.st_mode);
}

typedef struct file_identity {
    char text[32]; /* empty if unknown */
} file_identity;

/* With `path` NULL, of standard input. stat gives no inode here. */
static file_identity identity_of(const char *path) {
    file_identity identity = {""};
    HANDLE entry = path ? open_entry(path, 0) : GetStdHandle(STD_INPUT_HANDLE);
    BY_HANDLE_FILE_INFORMATION about;
    if (GetFileType(entry) == FILE_TYPE_DISK && GetFileInformationByHandle(entry, &about)) {
        (void)snprintf(identity.text, sizeof identity.text, "%lx-%lx-%lx",
                       about.dwVolumeSerialNumber, about.nFileIndexHigh, about.nFileIndexLow);
    }
    if (path) {
        CloseHandle(entry);
    }
    return identity;
}

bool cli_is_same_file(const char *path, const char *other) {
    file_identity first = identity_of(path);
    file_identity second = identity_of(other);
    return *first.text && strcmp(first.text, second.text) == 0;
}

const char *cli_obstacle_to_removal(const char *path) {
    if (is_folder(path)) {
        return strerror(EISDIR);
    }
    if (has_attribute(path, FILE_ATTRIBUTE_READONLY)) {
        return "it is read-only";
    }
    HANDLE file = open_entry(path, DELETE);
    if (file == INVALID_HANDLE_VALUE) {
        return GetLastError() == ERROR_SHARING_VIOLATION ? "another program has it open" : NULL;
    }
    CloseHandle(file);
    return NULL;
}

/* ---- Folders ---- */

const char cli_separators[] = "/\\";

/* C: is that drive's current folder, and C:/ its root. */
const char *cli_separator_after(const char *folder) {
    return strlen(folder) == 2 && folder[1] == ':' ? "" : "/";
}

int cli_make_folder(const char *path) { return exists(path) ? EEXIST : mkdir(path) ? errno : 0; }

int cli_check_folder_takes_files(const char *path) {
    if (!is_folder(path)) {
        return ENOTDIR;
    }
    HANDLE folder = open_entry(path, FILE_ADD_FILE);
    if (folder == INVALID_HANDLE_VALUE) {
        return GetLastError() == ERROR_ACCESS_DENIED ? EACCES : 0;
    }
    CloseHandle(folder);
    return 0;
}

/* A folder cannot be locked, so the commands on this machine share a mutex named after it. */
intptr_t cli_lock_folder(const char *path) {
    file_identity folder = identity_of(path);
    char name[64];
    (void)snprintf(name, sizeof name, "Global\\gamnum-%s", folder.text);
    HANDLE mutex = CreateMutexA(NULL, FALSE, name);
    if (mutex) {
        WaitForSingleObject(mutex, INFINITE);
    }
    return (intptr_t)mutex;
}

void cli_unlock_folder(intptr_t lock) {
    HANDLE mutex = (HANDLE)lock; // NOLINT(performance-no-int-to-ptr)
    if (mutex) {
        ReleaseMutex(mutex);
        CloseHandle(mutex);
    }
}
