BPF_FILES = \
	bpf/functop.bpf.c bpf/allocations.h bpf/arch_arm64.h bpf/arch_x86_64.h bpf/clock.h \
	bpf/counting.h bpf/events.h bpf/graph.h bpf/kernel.h bpf/probe.h bpf/shared.h \
	bpf/shared_events.h bpf/waits.h bpf/walk.h bpf/names.bpf.c bpf/maps.h bpf/meter.h bpf/scope.bpf.c \
	bpf/scope.h bpf/shared_scope.h bpf/sleeping.bpf.c
BPF_FLAGS = -D__TARGET_ARCH_$(BPF_ARCH) -nostdlibinc \
	-target bpf -mcpu=v3 -O2 -g -Wall -Wextra -Wno-missing-field-initializers
SKELETONS = bpf/functop.skel.h bpf/names.skel.h bpf/scope.skel.h bpf/sleeping.skel.h

# Linking leaves out the DWARF. Neither the compiler nor clang-tidy is to warn of what bpftool writes.
bpf/%.skel.h: bpf/%.bpf.c $(BPF_FILES)
	$(AM_V_at)$(MKDIR_P) bpf
	$(AM_V_at)$(CLANG) $(BPF_FLAGS) $(WERROR) $(BPF_INCLUDES) $(LIBRARY_CFLAGS) -c $< -o bpf/$*.full.o
	$(AM_V_at)$(BPFTOOL) gen object bpf/$*.bpf.o bpf/$*.full.o
	$(AM_V_GEN)(echo '#pragma GCC system_header // NOLINTBEGIN' && \
		$(BPFTOOL) gen skeleton bpf/$*.bpf.o && echo '// NOLINTEND') >$@.part && mv $@.part $@

src/bpf_host/bpf_loader.$(OBJEXT) src/bpf_host/kernel_lookup.$(OBJEXT) \
	src/bpf_host/scope_filter.$(OBJEXT): $(SKELETONS)

EXTRA_DIST += $(BPF_FILES)
CLEANFILES += $(SKELETONS) $(SKELETONS:.skel.h=.bpf.o) $(SKELETONS:.skel.h=.full.o)
