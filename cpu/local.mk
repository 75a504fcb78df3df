libcore_la_SOURCES += cpu/backend.c cpu/backend.h
libcore_la_SOURCES += cpu/determinant.h
libcore_la_SOURCES += cpu/items.c cpu/items.h

libcore_la_SOURCES += cpu/blas/fortran.h
libcore_la_SOURCES += cpu/blas/identity.c cpu/blas/identity.h
libcore_la_SOURCES += cpu/blas/integer_probe.h
libcore_la_SOURCES += cpu/blas/lapack.c cpu/blas/lapack.h
libcore_la_SOURCES += cpu/blas/report.c
libcore_la_SOURCES += cpu/blas/strided.c cpu/blas/strided.h
libcore_la_SOURCES += cpu/blas/threads.c cpu/blas/threads.h
libcore_la_SOURCES += cpu/blas/triangular.c cpu/blas/triangular.h

libcore_la_SOURCES += cpu/design/cell_sums.c cpu/design/cell_sums.h
libcore_la_SOURCES += cpu/design/compact.c
libcore_la_SOURCES += cpu/design/design.c
libcore_la_SOURCES += cpu/design/host_mapper.c cpu/design/host_mapper.h
libcore_la_SOURCES += cpu/design/row_block.c cpu/design/row_block.h
libcore_la_SOURCES += cpu/design/row_order.c cpu/design/row_order.h
libcore_la_SOURCES += cpu/design/runs.c cpu/design/runs.h
libcore_la_SOURCES += cpu/design/sweeper.c cpu/design/sweeper.h

libcore_la_SOURCES += cpu/factor/cholesky.c
libcore_la_SOURCES += cpu/factor/eigen.c
libcore_la_SOURCES += cpu/factor/qr.c
libcore_la_SOURCES += cpu/factor/ragged.c
libcore_la_SOURCES += cpu/factor/refined.c
libcore_la_SOURCES += cpu/factor/simd_choice.c

libcore_la_SOURCES += cpu/hessian/hessian.c
libcore_la_SOURCES += cpu/hessian/traces.c

libcore_la_SOURCES += cpu/many/many.c
libcore_la_SOURCES += cpu/many/row_kernels.h
libcore_la_SOURCES += cpu/many/row_loops.h
libcore_la_SOURCES += cpu/many/rows_avx2.c
libcore_la_SOURCES += cpu/many/rows_avx512.c
libcore_la_SOURCES += cpu/many/rows_baseline.c
libcore_la_SOURCES += cpu/many/selection.c

libcore_la_SOURCES += cpu/simd/branchless_formulas.h
libcore_la_SOURCES += cpu/simd/design_kernels.h
libcore_la_SOURCES += cpu/simd/design_products.h
libcore_la_SOURCES += cpu/simd/design_rows.h
libcore_la_SOURCES += cpu/simd/elementary.h
libcore_la_SOURCES += cpu/simd/lane_cholesky.h
libcore_la_SOURCES += cpu/simd/lane_eigen.h
libcore_la_SOURCES += cpu/simd/lane_qr.h
libcore_la_SOURCES += cpu/simd/lanes.h
libcore_la_SOURCES += cpu/simd/levels.c cpu/simd/levels.h
libcore_la_SOURCES += cpu/simd/lookahead.h
libcore_la_SOURCES += cpu/simd/run_groups.h
libcore_la_SOURCES += cpu/simd/run_products.h
libcore_la_SOURCES += cpu/simd/tile_cholesky.h
libcore_la_SOURCES += cpu/simd/tiles.h
libcore_la_SOURCES += cpu/simd/vector.h

libcore_la_SOURCES += cpu/simd/builds/avx2_f32.c
libcore_la_SOURCES += cpu/simd/builds/avx2_f64.c
libcore_la_SOURCES += cpu/simd/builds/avx512_f32.c
libcore_la_SOURCES += cpu/simd/builds/avx512_f64.c
libcore_la_SOURCES += cpu/simd/builds/baseline_f32.c
libcore_la_SOURCES += cpu/simd/builds/baseline_f64.c
libcore_la_SOURCES += cpu/simd/builds/kernels.h
