libcore_la_SOURCES += base/elements.c base/elements.h
libcore_la_SOURCES += base/elements_template.h
libcore_la_SOURCES += base/job.c base/job.h
libcore_la_SOURCES += base/parallel.c base/parallel.h
libcore_la_SOURCES += base/penalties.c base/penalties.h
libcore_la_SOURCES += base/roles.h
libcore_la_SOURCES += base/status.c
libcore_la_SOURCES += base/text.c base/text.h
libcore_la_SOURCES += base/view.c base/view.h
libcore_la_SOURCES += base/workspace.c base/workspace.h

libcore_la_SOURCES += base/family/binomial.h
libcore_la_SOURCES += base/family/convergence.h
libcore_la_SOURCES += base/family/family.h
libcore_la_SOURCES += base/family/fast_fit.h
libcore_la_SOURCES += base/family/formula.h
libcore_la_SOURCES += base/family/gamma.h
libcore_la_SOURCES += base/family/gaussian.h
libcore_la_SOURCES += base/family/negbin.h
libcore_la_SOURCES += base/family/poisson.h
libcore_la_SOURCES += base/family/power_link.h
libcore_la_SOURCES += base/family/response.h
libcore_la_SOURCES += base/family/saturated.c base/family/saturated.h
libcore_la_SOURCES += base/family/stirling.h
libcore_la_SOURCES += base/family/table.h
libcore_la_SOURCES += base/family/tails.h

libcore_la_SOURCES += base/many/batch.h
libcore_la_SOURCES += base/many/pass.h
libcore_la_SOURCES += base/many/team.h

libcore_la_SOURCES += base/terms/expansion.c
libcore_la_SOURCES += base/terms/maps.c base/terms/maps.h
libcore_la_SOURCES += base/terms/pair_costs.c base/terms/pair_costs.h
libcore_la_SOURCES += base/terms/plan.c base/terms/plan.h
libcore_la_SOURCES += base/terms/rows.h
libcore_la_SOURCES += base/terms/sides.h
libcore_la_SOURCES += base/terms/terms.c base/terms/terms.h
