/* For each file that is compiled for AVX. On Windows GCC aligns the stack to 16 bytes alone, yet
 * spills wider vectors with moves that fault unless aligned (GCC bug 54412). These assembler macros
 * put the unaligned moves in their place, which are as fast. Unlike an assembler flag, they need
 * nothing of the build. */
#ifndef GN_BASE_SYSTEM_VECTOR_STACK_H
#define GN_BASE_SYSTEM_VECTOR_STACK_H

#if defined(_WIN64) && defined(__x86_64__) && !defined(__clang__)
#define GN_RENAME(from, to) ".macro " from " operands:vararg\n" to " \\operands\n.endm\n"
// clang-format off
__asm__(".ifndef .Lmoves_are_unaligned\n"
        ".set .Lmoves_are_unaligned, 1\n"
        GN_RENAME("vmovaps", "vmovups")
        GN_RENAME("vmovapd", "vmovupd")
        GN_RENAME("vmovdqa", "vmovdqu")
        GN_RENAME("vmovdqa32", "vmovdqu32")
        GN_RENAME("vmovdqa64", "vmovdqu64")
        ".endif\n");
// clang-format on
#undef GN_RENAME
#endif

#endif
