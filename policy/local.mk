libcore_la_SOURCES += policy/cost.c policy/cost.h
libcore_la_SOURCES += policy/decide.c policy/decide.h
libcore_la_SOURCES += policy/split.c policy/split.h
libcore_la_SOURCES += policy/work.c policy/work.h
