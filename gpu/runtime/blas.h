/* cuBLAS on column-major device views of float or double, item by item, on the current stream. */
#ifndef GN_GPU_RUNTIME_BLAS_H
#define GN_GPU_RUNTIME_BLAS_H

#include "gpu/runtime/lease.h"

/* C = alpha A B + beta C. A or B may be the gamnum_transposed view of a column-major matrix. */
void gn_gpu_gemm(gn_lease *lease, double alpha, gamnum_view a, gamnum_view b, double beta,
                 gamnum_view c);

/* The same on floats, which the card may round to TF32 for speed. */
void gn_gpu_gemm_tf32(gn_lease *lease, double alpha, gamnum_view a, gamnum_view b, double beta,
                      gamnum_view c);

/* B = T^-1 B, or T'^-1 B, for the lower or upper triangle T of a square view. Stream 0 only. */
void gn_gpu_trsm(gn_lease *lease, gamnum_view t, cublasFillMode_t triangle,
                 cublasOperation_t operation, gamnum_view b);

/* Gathers the diagonals of square items into a packed view of n x 1 items. */
void gn_copy_diagonals(gn_lease *lease, gamnum_view from, gamnum_view to);

/* A device array with the address of each item, for the vendor's batched routines. */
void *gn_item_pointers(gn_lease *lease, gamnum_view view);

/* True where the vendor's batched routines beat a loop of single ones. */
bool gn_vendor_prefers_batched(gamnum_view view);

#endif
