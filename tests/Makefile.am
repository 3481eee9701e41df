include tests/unit/Makefile.am

EXTRA_DIST += tests/run tests/lint tests/layers .flake8 tests/harness tests/guest tests/live tests/screen tests/workloads

.PHONY: test-programs
test-programs: $(bin_PROGRAMS) $(check_PROGRAMS)

# For the guests: make clang-22/functop is the same functop, with that compiler's BPF programs.
clang-%/functop: functop$(EXEEXT)
	$(AM_V_at)$(MAKE) $(AM_MAKEFLAGS) CLANG=$(@D) BPF_FOLDER=$(@D)/ $(SKELETONS:%=$(@D)/%)
	$(AM_V_CCLD)$(CC) $(DEFS) -iquote $(@D) $(AM_CPPFLAGS) $(CPPFLAGS) $(AM_CFLAGS) -s $(LDFLAGS) \
		-o $@ $(SKELETON_USERS:%=$(srcdir)/%) $(functop_OBJECTS) $(LDADD) $(LIBS)

# make check ONLY='unit live.test_probes'
check-local: test-programs
	$(srcdir)/tests/run --build $(builddir) $(ONLY)

clean-local:
	rm -rf tests/built clang-*

.PHONY: lint
lint: $(SKELETONS)
	$(srcdir)/tests/lint $(DEFS) -I$(abs_builddir) $(AM_CPPFLAGS)

EXTRA_DIST += tests/bench/run $(srcdir)/tests/bench/*.py

check_PROGRAMS += tests/unwind-compare
tests_unwind_compare_SOURCES = tests/unwind_compare.c

FUZZ_TARGET_FILES = tests/fuzz/targets.h tests/fuzz/files.c tests/fuzz/hotspot.c \
	tests/fuzz/sources.c tests/fuzz/v8.c
EXTRA_PROGRAMS = tests/fuzz/fuzzer
tests_fuzz_fuzzer_SOURCES = tests/fuzz/main.c $(FUZZ_TARGET_FILES)
tests_fuzz_fuzzer_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer
EXTRA_DIST += tests/fuzz/run tests/fuzz/inputs

# make fuzz ONLY='--seconds 60 folded elf'
.PHONY: fuzz
fuzz:
	$(srcdir)/tests/fuzz/run --build $(builddir)/fuzzing $(ONLY)

EXTRA_DIST += tests/soak

# make soak ONLY='--minutes 60 --kernel 6.1'
.PHONY: soak
soak: $(bin_PROGRAMS)
	$(srcdir)/tests/soak/run --build $(builddir) $(ONLY)

EXTRA_DIST += tests/races

.PHONY: check-races
check-races:
	$(srcdir)/tests/races $(builddir)/races $(ONLY)

check_PROGRAMS += tests/boundaries
tests_boundaries_SOURCES = tests/boundaries.c

EXTRA_DIST += tests/samples tests/recordings

check_PROGRAMS += tests/bench/replay
tests_bench_replay_SOURCES = tests/bench/replay.c

# make bench ONLY='--runs 5 top probe'
.PHONY: bench
bench: test-programs
	$(srcdir)/tests/bench/run --build $(builddir) $(ONLY)
