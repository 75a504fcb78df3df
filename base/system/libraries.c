#include "base/system/libraries.h"

#include "base/system/win32.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Any address inside our own library. */
static const char anchor = 1;

#ifdef _WIN32

#include <wchar.h>

static HMODULE module_at(const void *address, DWORD flags) {
    HMODULE module = NULL;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | flags, address, &module);
    return module;
}

/* The library's own dependencies are looked for beside it first. Where the file is there and does
 * not load, *error becomes the reason. */
static HMODULE open_in(const wchar_t *folder, size_t length, const char *below, const char *name,
                       DWORD *error) {
    wchar_t path[WIDE_PATH_LENGTH + MAX_PATH];
    wchar_t full[WIDE_PATH_LENGTH];
    char tail[MAX_PATH];
    if (length >= MAX_PATH) {
        return NULL;
    }
    wmemcpy(path, folder, length);
    (void)snprintf(tail, sizeof tail, "%s\\%s", below, name);
    if (length == 0 || !widen(tail, path + length) || !is_absolute(path) ||
        !GetFullPathNameW(path, WIDE_PATH_LENGTH, full, NULL) ||
        GetFileAttributesW(full) == INVALID_FILE_ATTRIBUTES) {
        return NULL;
    }
    HMODULE library = LoadLibraryExW(
        full, NULL, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    *error = GetLastError();
    return library;
}

/* Tries each folder that the variable lists. */
static HMODULE open_along(const wchar_t *variable, const char *below, const char *name,
                          DWORD *error) {
    HMODULE library = NULL;
    for (const wchar_t *next = _wgetenv(variable); next && *next && !library;) {
        next += wcsspn(next, L";\"");
        size_t length = wcscspn(next, L";\"");
        library = open_in(next, length, below, name, error);
        next += length;
    }
    return library;
}

void *gn_open_library(const char *name, char *why, size_t size) {
    DWORD mode = 0;
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode); /* or a damaged file opens a dialog */
    HMODULE library = LoadLibraryExA(name, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    DWORD error = GetLastError();
    /* CUDA 13 keeps its libraries in bin\x64, and CUDA 12 in bin. */
    library = library ? library : open_along(L"CUDA_PATH", "\\bin\\x64", name, &error);
    library = library ? library : open_along(L"CUDA_PATH", "\\bin", name, &error);
    library = library ? library : open_along(L"PATH", "", name, &error);
    SetThreadErrorMode(mode, NULL);
    if (!library && error == ERROR_MOD_NOT_FOUND) {
        (void)snprintf(why, size, "%s, or a library that it needs, was not found", name);
    } else if (!library) {
        (void)snprintf(why, size, "%s cannot be loaded (Windows error %lu)", name, error);
    }
    return library;
}

gn_function gn_find_function(void *library, const char *name) {
    return (gn_function)GetProcAddress(library, name);
}

/* An imported function's address to us is that of a stub of our own. The loader has put the real
 * one in our import address table. */
static const void *imported_address(const char *name) {
    const char *base =
        (const char *)module_at(&anchor, GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT);
    const IMAGE_NT_HEADERS *headers =
        (const void *)(base + ((const IMAGE_DOS_HEADER *)(const void *)base)->e_lfanew);
    DWORD table =
        headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress;
    for (const IMAGE_IMPORT_DESCRIPTOR *import = (const void *)(base + table);
         table && import->OriginalFirstThunk; import++) {
        const IMAGE_THUNK_DATA *names = (const void *)(base + import->OriginalFirstThunk);
        const void *const *addresses = (const void *)(base + import->FirstThunk);
        for (int index = 0; names[index].u1.AddressOfData; index++) {
            ULONGLONG entry = names[index].u1.AddressOfData;
            if (!IMAGE_SNAP_BY_ORDINAL(entry) &&
                strcmp(base + entry + offsetof(IMAGE_IMPORT_BY_NAME, Name), name) == 0) {
                return addresses[index];
            }
        }
    }
    return NULL;
}

void *gn_library_serving(const char *name, gn_function linked, char *path, size_t size) {
    (void)linked;
    const void *address = imported_address(name);
    HMODULE library = address ? module_at(address, 0) : NULL;
    wchar_t wide[WIDE_PATH_LENGTH];
    if (library && GetModuleFileNameW(library, wide, WIDE_PATH_LENGTH) > 0) {
        narrow(wide, path, size);
    }
    return library;
}

void gn_stay_loaded(void) { module_at(&anchor, GET_MODULE_HANDLE_EX_FLAG_PIN); }

#else

#include <dlfcn.h>

void *gn_open_library(const char *name, char *why, size_t size) {
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        (void)snprintf(why, size, "%s", dlerror());
    }
    return library;
}

gn_function gn_find_function(void *library, const char *name) {
    void *address = dlsym(library, name);
    gn_function function = NULL;
    memcpy(&function, &address, sizeof function);
    return function;
}

void *gn_library_serving(const char *name, gn_function linked, char *path, size_t size) {
    void *address = NULL;
#ifdef __APPLE__
    /* Each name is bound to the library that had it at link time, whatever else is loaded. */
    (void)name;
    memcpy(&address, &linked, sizeof address);
#else
    /* The first library with the name serves it, and `linked` may be a stub in the program. */
    (void)linked;
    address = dlsym(RTLD_DEFAULT, name);
#endif
    Dl_info provider;
    if (!dladdr(address, &provider)) {
        return NULL;
    }
    (void)snprintf(path, size, "%s", provider.dli_fname);
    return dlopen(provider.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

void gn_stay_loaded(void) {
    Dl_info own;
    if (dladdr(&anchor, &own)) {
        (void)dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    }
}

#endif
