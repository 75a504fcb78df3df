libcore_la_SOURCES += gpu/backend.h
libcore_la_SOURCES += gpu/blas.c gpu/blas.h
libcore_la_SOURCES += gpu/chol_factor.h gpu/chol_on_chip.c gpu/chol_panels.c
libcore_la_SOURCES += gpu/chol_plan.c gpu/chol_plan.h gpu/chol_reduced.c gpu/chol_use_factor.c
libcore_la_SOURCES += gpu/chunk.h gpu/chunk_finish.c gpu/chunk_start.c
libcore_la_SOURCES += gpu/cuda_symbols.h gpu/cuda_types.h
libcore_la_SOURCES += gpu/design.c gpu/gram.c gpu/gram.h
libcore_la_SOURCES += gpu/device.h
libcore_la_SOURCES += gpu/device_views.c gpu/device_views.h
libcore_la_SOURCES += gpu/kernel.c gpu/kernel.h
libcore_la_SOURCES += gpu/lane.c gpu/lane.h
libcore_la_SOURCES += gpu/launch.c gpu/launch.h
libcore_la_SOURCES += gpu/loader.c gpu/loader.h
libcore_la_SOURCES += gpu/many.c
libcore_la_SOURCES += gpu/memory.c
libcore_la_SOURCES += gpu/pieces.c gpu/pieces.h
libcore_la_SOURCES += gpu/pool.c gpu/pool.h
libcore_la_SOURCES += gpu/qr_blocked.c gpu/qr_householder.c gpu/qr_householder.h gpu/qr_small.c
libcore_la_SOURCES += gpu/qr_tall.c gpu/qr_tall.h gpu/qr_tiling.c gpu/qr_tiling.h
libcore_la_SOURCES += gpu/staging.c
libcore_la_SOURCES += gpu/system.c
libcore_la_SOURCES += gpu/transfer.c gpu/transfer.h
libcore_la_SOURCES += gpu/vendor_cholesky.c
libcore_la_SOURCES += gpu/vendor_qr.c gpu/vendor_qr.h
libcore_la_SOURCES += gpu/vendor_syevd.c

# Each gpu/kernels/NAME.cu becomes a fat binary that gpu/modules.c embeds.
GPU_MODULES =
GPU_MODULES += views
GPU_MODULES += chol_thread chol_warp chol_block chol_panel chol_reduced
GPU_MODULES += chol_update
GPU_MODULES += qr_small qr_panel qr_blocked qr_split qr_tall
GPU_MODULES += design gram
GPU_MODULES += many

EXTRA_DIST += $(patsubst $(srcdir)/%,%,$(wildcard $(srcdir)/gpu/kernels/*))

noinst_LTLIBRARIES += libmodules.la
libmodules_la_SOURCES = gpu/modules.c gpu/modules.h
libmodules_la_CFLAGS = $(SOURCE_CFLAGS)
libmodules_la_CPPFLAGS = $(AM_CPPFLAGS)
libcore_la_LIBADD += libmodules.la

if HAVE_NVCC
FATBINS = $(GPU_MODULES:%=gpu/kernels/%.fatbin)
CLEANFILES += $(FATBINS) $(FATBINS:=.d)
libmodules_la_CPPFLAGS += '-DGN_MODULES=$(foreach module,$(GPU_MODULES),MODULE($(module)))'
$(libmodules_la_OBJECTS): $(FATBINS)

GENCODE = $(foreach arch,$(CUDA_ARCHS),-gencode=arch=compute_$(arch),code=sm_$(arch))
GENCODE += -gencode=arch=compute_$(lastword $(CUDA_ARCHS)),code=compute_$(lastword $(CUDA_ARCHS))

gpu/kernels/%.fatbin: gpu/kernels/%.cu
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) -fatbin -std=c++17 -I$(top_srcdir) $(GENCODE) \
	    -Xfatbin=-compress-all $(WERROR:%=% all-warnings) $(NVCCFLAGS) -MMD -MP -MF $@.d -MT $@ -o $@ $<

-include $(FATBINS:=.d)
endif
