#ifndef GN_BASE_SYSTEM_VECTOR_WIDTH_H
#define GN_BASE_SYSTEM_VECTOR_WIDTH_H

/* 64 with AVX-512 F, DQ and VL, 32 with AVX2 and FMA, and otherwise 16. */
int gn_widest_vector_bytes(void);

#endif
