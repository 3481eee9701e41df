# With -iquote, src/linux/ and bpf/ cannot hide the system's headers.
AM_CPPFLAGS = -D_GNU_SOURCE -DNCURSES_WIDECHAR -iquote $(srcdir)/src -iquote $(srcdir) $(LIBRARY_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes \
	-Wmissing-prototypes -Wformat=2 -Wno-format-nonliteral $(WERROR) $(SANITIZE)
AM_LDFLAGS = -pthread $(SANITIZE)
LDADD = libfunctop.a $(LIBRARY_LIBS)
ARFLAGS = cr

bin_PROGRAMS = functop
functop_SOURCES = src/cli/main.c src/cli/library_memory.c

noinst_LIBRARIES = libfunctop.a
libfunctop_a_SOURCES =

EXTRA_DIST = bootstrap doc .clang-format .clang-tidy
CLEANFILES =
check_PROGRAMS =

# There is one Makefile, so paths in these are from the top.
include bpf/Makefile.am
include src/Makefile.am
include ui/Makefile.am
include tests/Makefile.am
include packaging/Makefile.am
