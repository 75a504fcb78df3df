/* What each system's compiler, assembler and linker need to be told. */
#ifndef GN_BASE_SYSTEM_COMPILER_H
#define GN_BASE_SYSTEM_COMPILER_H

#include <math.h>
#include <stdio.h>

/* MinGW's own convert their argument to every type, with a warning, and stop loops from being
 * vectorized. */
#ifdef __MINGW32__
#undef isfinite
#undef isinf
#undef isnan
#undef isnormal
#undef signbit
#define isfinite(x) __builtin_isfinite(x)
#define isinf(x) __builtin_isinf(x)
#define isnan(x) __builtin_isnan(x)
#define isnormal(x) __builtin_isnormal(x)
#define signbit(x) __builtin_signbit(x)
#endif

/* To MinGW's compiler, printf means Microsoft's old one, which knows no %zu. */
#ifdef __MINGW_PRINTF_FORMAT
#define GN_PRINTF_KIND __MINGW_PRINTF_FORMAT
#else
#define GN_PRINTF_KIND printf
#endif
#define GN_PRINTF(format_at, first_at) __attribute__((format(GN_PRINTF_KIND, format_at, first_at)))

/* Only ELF can link to a function that may be missing when the program runs. */
#ifdef __ELF__
#define GN_HAS_WEAK_REFERENCES 1
#else
#define GN_HAS_WEAK_REFERENCES 0
#endif

/* Defines `const unsigned char symbol[]`, the bytes of a file, on a 64-byte boundary. */
#if defined(_WIN32)
#define GN_BEGIN_CONSTANTS ".section .rdata,\"dr\"\n"
#define GN_END_CONSTANTS ".text\n"
#elif defined(__APPLE__)
#define GN_BEGIN_CONSTANTS ".pushsection __TEXT,__const\n"
#define GN_END_CONSTANTS ".popsection\n"
#else
#define GN_BEGIN_CONSTANTS ".pushsection .rodata\n"
#define GN_END_CONSTANTS ".popsection\n"
#endif
#define GN_EMBED(symbol, path)                                                                     \
    __asm__(GN_BEGIN_CONSTANTS ".balign 64\n" #symbol ": .incbin \"" path                          \
                               "\"\n" GN_END_CONSTANTS);                                           \
    extern const unsigned char(symbol)[] __asm__(#symbol) __attribute__((visibility("hidden")));

#endif
