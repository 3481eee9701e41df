include tests/unit/Makefile.am

EXTRA_DIST += tests/run tests/lint .flake8 tests/harness tests/guest tests/live tests/screen tests/workloads

.PHONY: test-programs
test-programs: $(bin_PROGRAMS) $(check_PROGRAMS)

# make check ONLY='unit live.test_probes'
check-local: test-programs
	$(srcdir)/tests/run --build $(builddir) $(ONLY)

clean-local:
	rm -rf tests/built

.PHONY: lint
lint:
	$(srcdir)/tests/lint $(DEFS) -I$(abs_builddir) $(AM_CPPFLAGS)
