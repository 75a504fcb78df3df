bin_PROGRAMS += gamnum
gamnum_CFLAGS = $(SOURCE_CFLAGS)
gamnum_LDADD = libgamnum.la
gamnum_SOURCES = src/cli/main.c
gamnum_SOURCES += src/cli/arguments.c src/cli/arguments.h
gamnum_SOURCES += src/cli/commands.c src/cli/commands.h
gamnum_SOURCES += src/cli/factor.c
gamnum_SOURCES += src/cli/fit.c
gamnum_SOURCES += src/cli/inspect.c
gamnum_SOURCES += src/cli/memory_limit.c src/cli/memory_limit.h
gamnum_SOURCES += src/cli/penalty_rank.c src/cli/penalty_rank.h
gamnum_SOURCES += src/cli/problem.c src/cli/problem.h
gamnum_SOURCES += src/cli/settings.c src/cli/settings.h
gamnum_SOURCES += src/cli/files/folder.c src/cli/files/folder.h
gamnum_SOURCES += src/cli/files/matrix.c src/cli/files/matrix.h
gamnum_SOURCES += src/cli/files/matrix_market.c src/cli/files/matrix_market.h
gamnum_SOURCES += src/cli/files/messages.c src/cli/files/messages.h
gamnum_SOURCES += src/cli/files/numbers.c src/cli/files/numbers.h
gamnum_SOURCES += $(CLI_SYSTEM_SOURCES) src/cli/files/system.h
gamnum_SOURCES += src/cli/files/writer.c src/cli/files/writer.h

EXTRA_DIST += src/cli/manifest.rc
if WINDOWS
CLI_SYSTEM_SOURCES = src/cli/files/windows.c
# MinGW's own printf sends a console one byte at a time, which is slow and splits UTF-8.
gamnum_CFLAGS += -D__USE_MINGW_ANSI_STDIO=0
# MinGW's isnan and isfinite draw this warning on every double.
gamnum_CFLAGS += -Wno-float-conversion
gamnum_LDADD += src/cli/manifest.o
src/cli/manifest.o: src/cli/manifest.rc
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(WINDRES) $< $@
else
CLI_SYSTEM_SOURCES = src/cli/files/posix.c
endif
