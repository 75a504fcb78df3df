libcore_la_SOURCES += cpu/backend.c cpu/backend.h
