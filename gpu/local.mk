libcore_la_SOURCES += gpu/backend.h

libcore_la_SOURCES += gpu/cholesky/chol_arguments.h
libcore_la_SOURCES += gpu/cholesky/chol_factor.h
libcore_la_SOURCES += gpu/cholesky/chol_on_chip.c
libcore_la_SOURCES += gpu/cholesky/chol_panel_arguments.h
libcore_la_SOURCES += gpu/cholesky/chol_panels.c
libcore_la_SOURCES += gpu/cholesky/chol_plan.c gpu/cholesky/chol_plan.h
libcore_la_SOURCES += gpu/cholesky/chol_reduced.c
libcore_la_SOURCES += gpu/cholesky/chol_reduced_arguments.h
libcore_la_SOURCES += gpu/cholesky/chol_use_factor.c
libcore_la_SOURCES += gpu/cholesky/vendor_cholesky.c

libcore_la_SOURCES += gpu/cholesky_batch/chol_batch.c gpu/cholesky_batch/chol_batch.h
libcore_la_SOURCES += gpu/cholesky_batch/chol_batch_arguments.h
libcore_la_SOURCES += gpu/cholesky_batch/chol_ragged.c

libcore_la_SOURCES += gpu/design/compact.c gpu/design/compact.h gpu/design/compact_arguments.h
libcore_la_SOURCES += gpu/design/meetings.c gpu/design/meetings.h gpu/design/meeting_arguments.h
libcore_la_SOURCES += gpu/design/sortings.c gpu/design/sortings.h
libcore_la_SOURCES += gpu/design/rows.c gpu/design/rows.h
libcore_la_SOURCES += gpu/design/design.c
libcore_la_SOURCES += gpu/design/design_arguments.h
libcore_la_SOURCES += gpu/design/gram.c gpu/design/gram.h
libcore_la_SOURCES += gpu/design/gram_arguments.h

libcore_la_SOURCES += gpu/eigen/eigen_arguments.h gpu/eigen/eigen_small.c
libcore_la_SOURCES += gpu/eigen/vendor_syevd.c

libcore_la_SOURCES += gpu/hessian/hessian.c gpu/hessian/hessian_arguments.h

libcore_la_SOURCES += gpu/many/many.c
libcore_la_SOURCES += gpu/many/many_arguments.h
libcore_la_SOURCES += gpu/many/operands.h
libcore_la_SOURCES += gpu/many/rough_rounds.h
libcore_la_SOURCES += gpu/many/selection.c
libcore_la_SOURCES += gpu/many/selection_arguments.h

libcore_la_SOURCES += gpu/qr/qr_arguments.h
libcore_la_SOURCES += gpu/qr/qr_blocked.c
libcore_la_SOURCES += gpu/qr/qr_householder.c gpu/qr/qr_householder.h
libcore_la_SOURCES += gpu/qr/qr_tall.c gpu/qr/qr_tall.h
libcore_la_SOURCES += gpu/qr/qr_tiling.c gpu/qr/qr_tiling.h
libcore_la_SOURCES += gpu/qr/vendor_qr.c gpu/qr/vendor_qr.h

libcore_la_SOURCES += gpu/runtime/arguments.h
libcore_la_SOURCES += gpu/runtime/cuda_symbols.h
libcore_la_SOURCES += gpu/runtime/cuda_types.h
libcore_la_SOURCES += gpu/runtime/device.h
libcore_la_SOURCES += gpu/runtime/launch.c gpu/runtime/launch.h
libcore_la_SOURCES += gpu/runtime/lease.c gpu/runtime/lease.h
libcore_la_SOURCES += gpu/runtime/lease_open.c
libcore_la_SOURCES += gpu/runtime/loader.c gpu/runtime/loader.h
libcore_la_SOURCES += gpu/runtime/pool.c gpu/runtime/pool.h
libcore_la_SOURCES += gpu/runtime/system.c

libcore_la_SOURCES += gpu/runtime/blas.c gpu/runtime/blas.h
libcore_la_SOURCES += gpu/staging/boxes.c gpu/staging/boxes.h
libcore_la_SOURCES += gpu/staging/chunk.h
libcore_la_SOURCES += gpu/staging/chunk_finish.c
libcore_la_SOURCES += gpu/staging/chunk_start.c
libcore_la_SOURCES += gpu/staging/device_terms.c gpu/staging/device_terms.h
libcore_la_SOURCES += gpu/staging/inputs.c gpu/staging/inputs.h
libcore_la_SOURCES += gpu/staging/kernel.c gpu/staging/kernel.h
libcore_la_SOURCES += gpu/staging/memory.c
libcore_la_SOURCES += gpu/staging/staging.c
libcore_la_SOURCES += gpu/staging/transfer.c gpu/staging/transfer.h
libcore_la_SOURCES += gpu/staging/views.c gpu/staging/views.h
libcore_la_SOURCES += gpu/staging/views_arguments.h

libcore_la_SOURCES += gpu/whole_qr/whole_qr.c gpu/whole_qr/whole_arguments.h

# Each NAME.cu becomes a fat binary that gpu/runtime/modules.c embeds as the module NAME.
CUDA_FILES = $(patsubst $(srcdir)/%,%,$(sort $(wildcard $(srcdir)/gpu/*/*.cu)))
EXTRA_DIST += gpu/gencode.sh $(CUDA_FILES) $(patsubst $(srcdir)/%,%,$(wildcard $(srcdir)/gpu/*/*.cuh))

noinst_LTLIBRARIES += libmodules.la
libmodules_la_SOURCES = gpu/runtime/modules.c gpu/runtime/modules.h
libmodules_la_CFLAGS = $(SOURCE_CFLAGS)
libmodules_la_CPPFLAGS = $(AM_CPPFLAGS)
libcore_la_LIBADD += libmodules.la

if HAVE_NVCC
FATBINS = $(CUDA_FILES:.cu=.fatbin)
CLEANFILES += $(FATBINS) $(FATBINS:=.d)
libmodules_la_CPPFLAGS += \
    '-DGN_MODULES=$(foreach path,$(FATBINS),MODULE($(basename $(notdir $(path))), "$(path)"))'
$(libmodules_la_OBJECTS): $(FATBINS)

gpu/%.fatbin: gpu/%.cu
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) -fatbin -std=c++17 -I$(top_srcdir) $(GENCODE) \
	    -Xfatbin=-compress-all $(WERROR:%=% all-warnings) $(NVCCFLAGS) -MMD -MP -MF $@.d -MT $@ -o $@ $<

-include $(FATBINS:=.d)
endif
