AM_CPPFLAGS = -D_GNU_SOURCE -DNCURSES_WIDECHAR -I$(srcdir)/src -I$(srcdir) $(LIBRARY_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes \
	-Wmissing-prototypes -Wformat=2 -Wno-format-nonliteral $(WERROR) $(SANITIZE)
AM_LDFLAGS = -pthread $(SANITIZE)
LDADD = libfunctop.a $(LIBRARY_LIBS)
ARFLAGS = cr

bin_PROGRAMS = functop
functop_SOURCES = src/cli/main.c

noinst_LIBRARIES = libfunctop.a
libfunctop_a_SOURCES = \
	src/base/alloc.c src/base/alloc.h \
	src/base/arena.c src/base/arena.h \
	src/base/clock.h \
	src/base/cursor.h \
	src/base/error.c src/base/error.h \
	src/base/file.c src/base/file.h \
	src/base/map.c src/base/map.h \
	src/base/suggest.c src/base/suggest.h \
	src/base/text.c src/base/text.h \
	src/base/units.c src/base/units.h \
	src/base/vec.c src/base/vec.h \
	src/base/worker.c src/base/worker.h \
	src/symbols/arch.h \
	src/symbols/binary.c src/symbols/binary.h \
	src/symbols/cfi.c src/symbols/cfi.h \
	src/symbols/cfi_program.c src/symbols/cfi_program.h \
	src/symbols/debug_file.c src/symbols/debug_file.h \
	src/symbols/debug_info.c src/symbols/debug_info.h \
	src/symbols/debuginfod.c src/symbols/debuginfod.h \
	src/symbols/demangle.c src/symbols/demangle.h \
	src/symbols/disassembly.c src/symbols/disassembly.h \
	src/symbols/elf_file.c src/symbols/elf_file.h \
	src/symbols/elf_symbols.c src/symbols/elf_symbols.h \
	src/symbols/gopclntab.c src/symbols/gopclntab.h \
	src/symbols/kernel_symbols.c src/symbols/kernel_symbols.h \
	src/symbols/libunwind_step.c src/symbols/libunwind_step.h \
	src/symbols/perf_map.c src/symbols/perf_map.h \
	src/symbols/plt.c src/symbols/plt.h \
	src/symbols/symbol_table.c src/symbols/symbol_table.h \
	src/symbols/unwind_table.c src/symbols/unwind_table.h \
	src/symbols/unwinder.c src/symbols/unwinder.h \
	src/model/budget.c src/model/budget.h \
	src/model/call_builder.c src/model/call_builder.h \
	src/model/catalog.c src/model/catalog.h \
	src/model/counts.c src/model/counts.h \
	src/model/emitter.c src/model/emitter.h \
	src/model/event.h \
	src/model/narrowing.c src/model/narrowing.h \
	src/model/profile.c src/model/profile.h \
	src/model/query.h \
	src/model/snapshot.c src/model/snapshot.h \
	src/model/summary.c src/model/summary.h \
	src/model/timing.c src/model/timing.h \
	src/model/trace_totals.c src/model/trace_totals.h \
	src/model/tree.c src/model/tree.h \
	src/model/view_hot_lists.c \
	src/model/view_input.c \
	src/model/view_probes.c \
	src/model/view_stacks.c \
	src/model/view_tracing.c \
	src/model/views.h \
	src/source/address_space.c src/source/address_space.h \
	src/source/code_files.c src/source/code_files.h \
	src/source/command.c src/source/command.h \
	src/source/ftrace_claim.c src/source/ftrace_claim.h \
	src/source/ftrace_control.c src/source/ftrace_control.h \
	src/source/ftrace_decoder.c src/source/ftrace_decoder.h \
	src/source/ftrace_functions.c src/source/ftrace_functions.h \
	src/source/ftrace_guardian.c src/source/ftrace_guardian.h \
	src/source/ftrace_journal.c src/source/ftrace_journal.h \
	src/source/ftrace_meter.c src/source/ftrace_meter.h \
	src/source/ftrace_pipes.c src/source/ftrace_pipes.h \
	src/source/mapped_file.c src/source/mapped_file.h \
	src/source/perf_event.c src/source/perf_event.h \
	src/source/perf_record.c src/source/perf_record.h \
	src/source/perf_ring.c src/source/perf_ring.h \
	src/source/perf_set.c src/source/perf_set.h \
	src/source/probe_target.c src/source/probe_target.h \
	src/source/process_table.c src/source/process_table.h \
	src/source/procfs.c src/source/procfs.h \
	src/source/record.h \
	src/source/record_reader.c src/source/record_reader.h \
	src/source/scope.c src/source/scope.h \
	src/source/tracefs.c src/source/tracefs.h \
	src/format/event_codec.c src/format/event_codec.h \
	src/format/ftrace_text.c src/format/ftrace_text.h \
	src/format/recording.h \
	src/format/recording_reader.c \
	src/format/recording_writer.c \
	src/format/report.c src/format/report.h \
	src/format/report_folded.c \
	src/format/report_json.c \
	src/format/report_text.c \
	src/engine/annotation.c src/engine/annotation.h \
	src/engine/completion.c src/engine/completion.h \
	src/engine/core.c src/engine/core.h \
	src/engine/engine.c src/engine/engine.h \
	src/engine/file_names.c src/engine/file_names.h \
	src/engine/inlines.c src/engine/inlines.h \
	src/engine/jit_names.c src/engine/jit_names.h \
	src/engine/kernel_names.c src/engine/kernel_names.h \
	src/engine/live.c src/engine/live.h \
	src/engine/probing.c src/engine/probing.h \
	src/engine/sampling.c src/engine/sampling.h \
	src/engine/setup.h \
	src/engine/stacks.c src/engine/stacks.h \
	src/engine/trace_driver.c src/engine/trace_driver.h \
	src/engine/trace_intake.c src/engine/trace_intake.h \
	src/engine/trace_settings.c src/engine/trace_settings.h \
	src/engine/tracing.c src/engine/tracing.h \
	ui/actions.c ui/actions.h \
	ui/dispatch.c ui/dispatch.h \
	ui/help.c ui/help.h \
	ui/keys.c ui/keys.h \
	ui/layout.c ui/layout.h \
	ui/line.c ui/line.h \
	ui/pane_flame.c \
	ui/pane_graph.c \
	ui/pane_log.c \
	ui/pane_probes.c \
	ui/pane_processes.c \
	ui/pane_symbols.c \
	ui/prompt.c ui/prompt.h \
	ui/questions.c ui/questions.h \
	ui/screen.c ui/screen.h \
	ui/state.c ui/state.h \
	ui/table.c ui/table.h \
	ui/terminal.c ui/terminal.h \
	ui/tree_list.c ui/tree_list.h \
	ui/ui.c ui/ui.h \
	src/cli/cli.c src/cli/cli.h \
	src/cli/doctor.c \
	src/cli/open.c \
	src/cli/option_table.c src/cli/option_table.h \
	src/cli/options.c src/cli/options.h \
	src/cli/record.c \
	src/cli/report.c \
	src/cli/signals.c src/cli/signals.h \
	src/cli/top.c \
	src/cli/watch.c src/cli/watch.h

BPF_FILES = bpf/functop.bpf.c bpf/kernel.h bpf/probe.h bpf/shared.h bpf/tally.h bpf/walk.h
BPF_FILES += bpf/arch_arm64.h bpf/arch_x86_64.h bpf/clock.h bpf/graph.h
BPF_FLAGS = -D__TARGET_ARCH_$(BPF_ARCH) -nostdlibinc \
	-target bpf -mcpu=v3 -O2 -g -Wall -Wextra -Wno-missing-field-initializers

bpf/functop.bpf.o: $(BPF_FILES)
	$(AM_V_at)$(MKDIR_P) bpf
	$(AM_V_GEN)$(CLANG) $(BPF_FLAGS) $(WERROR) $(BPF_INCLUDES) $(LIBRARY_CFLAGS) \
		-c $(srcdir)/bpf/functop.bpf.c -o $@

src/source/bpf_loader.$(OBJEXT): bpf/functop.bpf.o

EXTRA_DIST = bootstrap $(BPF_FILES) doc .clang-format .clang-tidy
CLEANFILES = bpf/functop.bpf.o

check_PROGRAMS =
include tests/Makefile.am
include lists/stacks.am
include lists/tracing.am
include lists/files.am
include lists/probes.am
include lists/events.am
include lists/package.am
include lists/quality.am
include lists/bench.am
