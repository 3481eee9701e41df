BPF_FILES = \
	bpf/allocations.h \
	bpf/arch_arm64.h \
	bpf/arch_x86_64.h \
	bpf/clock.h \
	bpf/events.h \
	bpf/functop.bpf.c \
	bpf/graph.h \
	bpf/kernel.h \
	bpf/probe.h \
	bpf/shared.h \
	bpf/shared_events.h \
	bpf/counting.h \
	bpf/waits.h \
	bpf/walk.h
BPF_FLAGS = -D__TARGET_ARCH_$(BPF_ARCH) -nostdlibinc \
	-target bpf -mcpu=v3 -O2 -g -Wall -Wextra -Wno-missing-field-initializers

bpf/functop.bpf.o: $(BPF_FILES)
	$(AM_V_at)$(MKDIR_P) bpf
	$(AM_V_GEN)$(CLANG) $(BPF_FLAGS) $(WERROR) $(BPF_INCLUDES) $(LIBRARY_CFLAGS) \
		-c $(srcdir)/bpf/functop.bpf.c -o $@

NAMES_BPF_FILES = bpf/names.bpf.c bpf/shared_names.h

# Without type information, which it does not need and which takes time to load.
bpf/names.bpf.o: $(NAMES_BPF_FILES)
	$(AM_V_at)$(MKDIR_P) bpf
	$(AM_V_GEN)$(CLANG) $(BPF_FLAGS) -g0 $(WERROR) $(BPF_INCLUDES) $(LIBRARY_CFLAGS) \
		-c $(srcdir)/bpf/names.bpf.c -o $@

src/bpf_host/bpf_loader.$(OBJEXT): bpf/functop.bpf.o
src/bpf_host/kernel_lookup.$(OBJEXT): bpf/names.bpf.o

EXTRA_DIST += $(BPF_FILES) $(NAMES_BPF_FILES)
CLEANFILES += bpf/functop.bpf.o bpf/names.bpf.o
