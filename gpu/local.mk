# Each gpu/kernels/NAME.cu becomes a fat binary that gpu/modules.c embeds.
GPU_MODULES =
GPU_MODULES += views

EXTRA_DIST += $(patsubst $(srcdir)/%,%,$(wildcard $(srcdir)/gpu/kernels/*))

noinst_LTLIBRARIES += libmodules.la
libmodules_la_SOURCES = gpu/modules.c gpu/modules.h
libmodules_la_CFLAGS = $(SOURCE_CFLAGS)
libmodules_la_CPPFLAGS = $(AM_CPPFLAGS)
libcore_la_LIBADD += libmodules.la

if HAVE_NVCC
FATBINS = $(GPU_MODULES:%=gpu/kernels/%.fatbin)
CLEANFILES += $(FATBINS) $(FATBINS:=.d)
libmodules_la_CPPFLAGS += '-DGN_MODULES=$(GPU_MODULES:%=MODULE(%))'
$(libmodules_la_OBJECTS): $(FATBINS)

GENCODE = $(foreach arch,$(CUDA_ARCHS),-gencode=arch=compute_$(arch),code=sm_$(arch))
GENCODE += -gencode=arch=compute_$(lastword $(CUDA_ARCHS)),code=compute_$(lastword $(CUDA_ARCHS))

gpu/kernels/%.fatbin: gpu/kernels/%.cu
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) -fatbin -std=c++17 -I$(top_srcdir) $(GENCODE) \
	    -Xfatbin=-compress-all $(WERROR:%=% all-warnings) $(NVCCFLAGS) -MMD -MP -MF $@.d -MT $@ -o $@ $<

-include $(FATBINS:=.d)
endif
