libcore_la_SOURCES += base/elements.c base/elements.h
libcore_la_SOURCES += base/elements_template.h
libcore_la_SOURCES += base/job.c base/job.h
libcore_la_SOURCES += base/parallel.c base/parallel.h
libcore_la_SOURCES += base/roles.h
libcore_la_SOURCES += base/status.c
libcore_la_SOURCES += base/text.c base/text.h
libcore_la_SOURCES += base/view.c base/view.h
libcore_la_SOURCES += base/workspace.c base/workspace.h

libcore_la_SOURCES += base/family/family.h
libcore_la_SOURCES += base/family/fast_fit.h
libcore_la_SOURCES += base/family/response.h
