/* Formulas of base/family that are included after this call the branchless exp and log, and are
 * inlined, so that the compiler can vectorize loops over them. */
#ifndef GN_CPU_SIMD_BRANCHLESS_FORMULAS_H
#define GN_CPU_SIMD_BRANCHLESS_FORMULAS_H

#include "cpu/simd/elementary.h"

#define exp branchless_exp
#define expm1 branchless_expm1
#define log branchless_log
#define log1p branchless_log1p
#define GN_FORMULA SPECIALIZED_FORMULA

#endif
