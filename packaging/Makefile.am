# The manual page and the completions are filled in from the program's own tables.
TABLES = $(srcdir)/src/cli/option_table.c $(srcdir)/src/cli/option_table.h \
	$(srcdir)/src/format/export/report.c $(srcdir)/src/format/export/exporters.c \
	$(srcdir)/ui/actions.h
FILL = $(AM_V_GEN)$(MKDIR_P) $(@D) && \
	$(AWK) -v version=$(VERSION) -f $(srcdir)/packaging/fill.awk $(TABLES)

man_MANS = doc/functop.1
bashcompletion_DATA = packaging/functop
zshcompletion_DATA = packaging/_functop
systemdunit_DATA = packaging/functop.service
dist_doc_DATA = README.md
$(man_MANS) $(bashcompletion_DATA) $(zshcompletion_DATA): packaging/fill.awk $(TABLES)

doc/functop.1: doc/functop.1.in
	$(FILL) $(srcdir)/doc/functop.1.in >$@.part && mv $@.part $@
packaging/functop: packaging/functop.bash.in
	$(FILL) $(srcdir)/packaging/functop.bash.in >$@.part && mv $@.part $@
packaging/_functop: packaging/functop.zsh.in
	$(FILL) $(srcdir)/packaging/functop.zsh.in >$@.part && mv $@.part $@
packaging/functop.service: packaging/functop.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	sed 's|@bindir[@]|$(bindir)|' $(srcdir)/packaging/functop.service.in >$@.part && mv $@.part $@
test-programs: $(man_MANS) $(bashcompletion_DATA) $(zshcompletion_DATA) $(systemdunit_DATA)

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(docdir)/doc'
	$(INSTALL_DATA) $(srcdir)/doc/*.md $(srcdir)/doc/*.svg '$(DESTDIR)$(docdir)/doc'
uninstall-local:
	rm -rf '$(DESTDIR)$(docdir)/doc'

# For machines with no terminfo database: a line of "NAME hex:DESCRIPTION" for each.

if STATIC_BINARY
functop_LDFLAGS = $(AM_LDFLAGS) -static -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc
endif

.PHONY: deb check-arm64 check-packages
deb: distdir
	cd $(distdir) && env -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage --build=binary --no-sign
	rm -rf $(distdir) $(PACKAGE)_$(VERSION)_*.buildinfo $(PACKAGE)_$(VERSION)_*.changes

check-arm64: test-programs
	$(srcdir)/packaging/cross-arm64 arm64 $(WERROR:-Werror=--enable-werror)
	$(srcdir)/tests/run --build $(builddir) --arm64 arm64 $(ONLY)

check-packages: test-programs
	$(srcdir)/tests/run --build $(builddir) --packages $(ONLY)

# A few tests show that the tarball works. make check-packages shows that it holds every file.
AM_DISTCHECK_CONFIGURE_FLAGS = ONLY='unit test_manual test_recordings test_imports'

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +
	cd $(distdir) && rm -f $(man_MANS)

EXTRA_DIST += debian/changelog debian/control debian/rules debian/source/format \
	packaging/arm64-root packaging/cross-arm64 packaging/fill.awk packaging/functop.bash.in \
	packaging/functop.service.in packaging/functop.zsh.in packaging/picture \
	tests/arm64 tests/packages
CLEANFILES += $(man_MANS) $(bashcompletion_DATA) $(zshcompletion_DATA) $(systemdunit_DATA)
