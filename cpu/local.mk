libcore_la_SOURCES += cpu/backend.c cpu/backend.h
libcore_la_SOURCES += cpu/items.c cpu/items.h
libcore_la_SOURCES += cpu/lapack.c cpu/lapack.h
libcore_la_SOURCES += cpu/cholesky.c cpu/eigen.c cpu/qr.c
libcore_la_SOURCES += cpu/design.c cpu/design_block.c cpu/design_block.h cpu/hessian.c
