# tests/bench/run makes these programs when it needs them.
EXTRA_DIST += tests/bench/run tests/bench/gpu/elementwise.cu tests/bench/gpu/elementwise.h
EXTRA_DIST += tests/bench/plot tests/bench/corpus tests/bench/corpus.R
EXTRA_DIST += tests/bench/r-cpu tests/bench/r-gpu tests/bench/r-suite.R
EXTRA_DIST += tests/bench/r-large-cpu tests/bench/r-large-gpu tests/bench/r-giant tests/bench/r-large.R
EXTRA_DIST += tests/bench/r-genes-cpu tests/bench/r-genes-gpu tests/bench/r-genes.R tests/bench/r-common.R
EXTRA_DIST += tests/bench/r-family tests/bench/r-help tests/bench/r-help.R
EXTRA_DIST += tests/bench/r-mixed tests/bench/r-mixed.R
CLEANFILES += tests/bench/bench-cpu$(EXEEXT) tests/bench/bench-gpu$(EXEEXT)

EXTRA_PROGRAMS += tests/bench/bench-cpu
tests_bench_bench_cpu_LDADD = tests/libmatrices.la libcore.la
tests_bench_bench_cpu_SOURCES = tests/bench/bench.c tests/bench/bench.h tests/bench/cpu/main.c
tests_bench_bench_cpu_SOURCES += tests/bench/cpu/factorizations.c
tests_bench_bench_cpu_SOURCES += tests/bench/many.c
BENCH_CPPFLAGS = $(AM_CPPFLAGS) '-DBENCH_SOURCES="$(abs_top_srcdir)/tests/bench"'
tests_bench_bench_cpu_CPPFLAGS = $(BENCH_CPPFLAGS)
EXTRA_DIST += tests/bench/many_peer.R tests/bench/many_peer.py
tests_bench_bench_cpu_SOURCES += tests/bench/cpu/step.c tests/bench/step.c tests/bench/step.h

EXTRA_PROGRAMS += tests/bench/bench-precision
CLEANFILES += tests/bench/bench-precision$(EXEEXT)
tests_bench_bench_precision_LDADD = tests/libmatrices.la libcore.la
tests_bench_bench_precision_SOURCES = tests/bench/precision.c

EXTRA_PROGRAMS += tests/bench/bench-precision-qr
CLEANFILES += tests/bench/bench-precision-qr$(EXEEXT)
tests_bench_bench_precision_qr_LDADD = tests/libmatrices.la libcore.la
tests_bench_bench_precision_qr_SOURCES = tests/bench/precision_qr.c

if HAVE_NVCC
EXTRA_PROGRAMS += tests/bench/bench-gpu
tests_bench_bench_gpu_CPPFLAGS = $(BENCH_CPPFLAGS) -isystem $(CUDA_ROOT)/include
tests_bench_bench_gpu_LDFLAGS = -L$(CUDA_ROOT)/lib64 -Wl,-rpath,$(CUDA_ROOT)/lib64
tests_bench_bench_gpu_LDADD = tests/libmatrices.la libcore.la -lcusolver -lcublas -lcudart
tests_bench_bench_gpu_SOURCES = tests/bench/bench.c tests/bench/gpu/suites.h tests/bench/gpu/main.c
tests_bench_bench_gpu_SOURCES += tests/bench/gpu/on_device.c tests/bench/gpu/on_device.h
tests_bench_bench_gpu_SOURCES += tests/bench/gpu/cholesky.c tests/bench/gpu/ragged.c
tests_bench_bench_gpu_SOURCES += tests/bench/gpu/magma.c tests/bench/gpu/magma.h

tests_bench_bench_gpu_LDADD += tests/bench/gpu/elementwise.o
CLEANFILES += tests/bench/gpu/elementwise.o
tests/bench/gpu/elementwise.o: tests/bench/gpu/elementwise.cu tests/bench/gpu/elementwise.h
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) -c -std=c++17 -I$(top_srcdir) $(GENCODE) \
	    -Xcompiler=-fno-exceptions,-fno-threadsafe-statics $(NVCCFLAGS) -o $@ $<
tests_bench_bench_gpu_SOURCES += tests/bench/gpu/qr.c tests/bench/gpu/eigen.c
tests_bench_bench_gpu_SOURCES += tests/bench/gpu/offload.c
tests_bench_bench_gpu_SOURCES += tests/bench/many.c
tests_bench_bench_gpu_SOURCES += tests/bench/gpu/step.c tests/bench/gpu/route.c tests/bench/step.c
endif
