dist_man_MANS = doc/gamnum.1
EXTRA_DIST += doc/demo doc/examples
EXTRA_DIST += $(patsubst $(srcdir)/%,%,$(wildcard $(srcdir)/doc/*.md $(srcdir)/doc/*.svg))

# Builds the example as a user would, against what was installed.
CLEANFILES += example-solve
installcheck-local:
	$(CC) $(CFLAGS) -o example-solve $(srcdir)/doc/examples/solve.c \
	    $$(PKG_CONFIG_PATH='$(pkgconfigdir)' $(PKG_CONFIG) --cflags --libs gamnum)
	LD_LIBRARY_PATH='$(libdir)' ./example-solve | grep -Fx 'x = 1 2 3'
