BPF_FILES = \
	bpf/frames.bpf.c bpf/functop.bpf.c bpf/legacy.bpf.c bpf/names.bpf.c bpf/scope.bpf.c \
	bpf/sleeping.bpf.c \
	bpf/allocations.h bpf/arch_arm64.h bpf/arch_x86_64.h bpf/atomics.h bpf/build.h \
	bpf/clock.h bpf/counting.h bpf/events.h bpf/filter.h bpf/graph.h bpf/identify.h \
	bpf/jit.h bpf/jit_hotspot.h bpf/jit_v8.h \
	bpf/kept_calls.h bpf/kernel.h bpf/kernel_probe.h bpf/kernel_types.h bpf/leaks.h \
	bpf/mappings.h bpf/maps.h bpf/meter.h bpf/probe.h bpf/python.h bpf/python_code.h \
	bpf/python_pool.h bpf/python_reading.h bpf/python_walk.h bpf/readings.h bpf/scope.h \
	bpf/shared.h bpf/shared_events.h bpf/shared_jit.h \
	bpf/shared_python.h bpf/shared_scope.h \
	bpf/shared_slow.h bpf/slow_calls.h bpf/slow_hooks.h bpf/task.h bpf/trails.h bpf/visit.h bpf/waits.h \
	bpf/walk.h
BPF_FLAGS = -D__TARGET_ARCH_$(BPF_ARCH) -nostdlibinc \
	-target bpf -mcpu=v3 -O2 -g -Wall -Wextra -Wno-missing-field-initializers
SKELETONS = bpf/frames.skel.h bpf/functop.skel.h bpf/legacy.skel.h bpf/names.skel.h \
	bpf/scope.skel.h bpf/sleeping.skel.h

# Linking leaves out the DWARF. Neither the compiler nor clang-tidy is to warn of what bpftool writes.
$(BPF_FOLDER)bpf/%.skel.h: bpf/%.bpf.c $(BPF_FILES)
	$(AM_V_at)$(MKDIR_P) $(@D)
	$(AM_V_at)$(CLANG) $(BPF_FLAGS) $(WERROR) $(BPF_INCLUDES) $(LIBRARY_CFLAGS) -c $< -o $(@D)/$*.full.o
	$(AM_V_at)$(BPFTOOL) gen object $(@D)/$*.bpf.o $(@D)/$*.full.o
	$(AM_V_GEN)(echo '#pragma GCC system_header // NOLINTBEGIN' && \
		$(BPFTOOL) gen skeleton $(@D)/$*.bpf.o && echo '// NOLINTEND') >$@.part && mv $@.part $@

SKELETON_USERS = src/bpf_host/bpf_loader.c src/bpf_host/frame_programs.c \
	src/bpf_host/kernel_lookup.c src/bpf_host/scope_filter.c
$(SKELETON_USERS:.c=.$(OBJEXT)): $(SKELETONS)

EXTRA_DIST += $(BPF_FILES)
CLEANFILES += $(SKELETONS) $(SKELETONS:.skel.h=.bpf.o) $(SKELETONS:.skel.h=.full.o)
