dist_man_MANS = doc/gamnum.1
EXTRA_DIST += doc/demo doc/examples doc/readme.R doc/readme.png
EXTRA_DIST += $(patsubst $(srcdir)/%,%,$(wildcard $(srcdir)/doc/*.md $(srcdir)/doc/*.svg))

# Builds the examples as a user would, against what was installed. The fit's figures are mgcv's,
# and those of the terms are the simulation's: 1 and 0.3, each over the root of 2.
CLEANFILES += example-solve example-fit example-terms
installcheck-local:
	for name in solve fit terms; do \
	    $(CC) $(CFLAGS) -o example-$$name $(srcdir)/doc/examples/$$name.c \
	        $$(PKG_CONFIG_PATH='$(pkgconfigdir)' $(PKG_CONFIG) --cflags --libs gamnum) -lm || exit; \
	done
	LD_LIBRARY_PATH='$(libdir)' ./example-solve | grep -Fx 'x = 1 2 3'
	LD_LIBRARY_PATH='$(libdir)' ./example-fit | grep -Fx 'sp 73.4, edf 4.81, score 42.57'
	LD_LIBRARY_PATH='$(libdir)' ./example-terms | grep -Fx 'sd of the noise 0.71, of the groups 0.21'
