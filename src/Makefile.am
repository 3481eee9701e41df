libfunctop_a_SOURCES += \
	src/base/alloc.c src/base/alloc.h \
	src/base/arena.c src/base/arena.h \
	src/base/clock.h \
	src/base/cursor.h \
	src/base/errand.c src/base/errand.h \
	src/base/error.c src/base/error.h \
	src/base/file.c src/base/file.h \
	src/base/foreign_file.c src/base/foreign_file.h \
	src/base/map.c src/base/map.h \
	src/base/stall.c src/base/stall.h \
	src/base/suggest.c src/base/suggest.h \
	src/base/text.c src/base/text.h \
	src/base/units.c src/base/units.h \
	src/base/vec.c src/base/vec.h \
	src/base/worker.c src/base/worker.h \
	src/cli/cli.c src/cli/cli.h \
	src/cli/doctor.c \
	src/cli/keyboard.c src/cli/keyboard.h \
	src/cli/load.c src/cli/load.h \
	src/cli/open.c \
	src/cli/option_table.c src/cli/option_table.h \
	src/cli/options.c src/cli/options.h \
	src/cli/record.c \
	src/cli/remedy.c src/cli/remedy.h \
	src/cli/report.c \
	src/cli/signals.c src/cli/signals.h \
	src/cli/top.c \
	src/cli/watch.c src/cli/watch.h \
	src/engine/allocations.c src/engine/allocations.h \
	src/engine/annotation.c src/engine/annotation.h \
	src/engine/announced_code.c src/engine/announced_code.h \
	src/engine/completion.c src/engine/completion.h \
	src/engine/core.c src/engine/core.h \
	src/engine/engine.c src/engine/engine.h \
	src/engine/file_names.c src/engine/file_names.h \
	src/engine/history.c src/engine/history.h \
	src/engine/hooks.c src/engine/hooks.h \
	src/engine/image_code.c src/engine/image_code.h \
	src/engine/inlines.c src/engine/inlines.h \
	src/engine/jit_names.c src/engine/jit_names.h \
	src/engine/kernel_names.c src/engine/kernel_names.h \
	src/engine/listing_maker.c src/engine/listing_maker.h \
	src/engine/live.c src/engine/live.h \
	src/engine/perf_job.c src/engine/perf_job.h \
	src/engine/probe_calls.c src/engine/probe_calls.h \
	src/engine/probe_group.c src/engine/probe_group.h \
	src/engine/probing.c src/engine/probing.h \
	src/engine/pruning.c src/engine/pruning.h \
	src/engine/sampling.c src/engine/sampling.h \
	src/engine/sampling_status.c src/engine/sampling_status.h \
	src/engine/saving.c src/engine/saving.h \
	src/engine/setup.h \
	src/engine/slicer.c src/engine/slicer.h \
	src/engine/stacks.c src/engine/stacks.h \
	src/engine/stream.c src/engine/stream.h \
	src/engine/tallies.c src/engine/tallies.h \
	src/engine/ticks.c src/engine/ticks.h \
	src/engine/trace_driver.c src/engine/trace_driver.h \
	src/engine/trace_intake.c src/engine/trace_intake.h \
	src/engine/trace_settings.c src/engine/trace_settings.h \
	src/engine/trace_status.c src/engine/trace_status.h \
	src/engine/trace_suspension.c src/engine/trace_suspension.h \
	src/engine/tracing.c src/engine/tracing.h \
	src/engine/user_graph.c src/engine/user_graph.h \
	src/engine/user_paths.c src/engine/user_paths.h \
	src/engine/user_tree.c src/engine/user_tree.h \
	src/engine/weighing.c src/engine/weighing.h \
	src/engine/weights.c src/engine/weights.h \
	src/format/event_codec.c src/format/event_codec.h \
	src/format/ftrace_line.c src/format/ftrace_line.h \
	src/format/ftrace_text.c src/format/ftrace_text.h \
	src/format/import.c src/format/import.h \
	src/format/import_folded.c \
	src/format/import_ftrace.c \
	src/format/import_gauge.c src/format/import_gauge.h \
	src/format/import_perf_script.c \
	src/format/importers.h \
	src/format/input.c src/format/input.h \
	src/format/kernel_map.c src/format/kernel_map.h \
	src/format/lines.c src/format/lines.h \
	src/format/recording.h \
	src/format/recording_reader.c \
	src/format/recording_writer.c \
	src/format/report.c src/format/report.h \
	src/format/report_csv.c \
	src/format/report_fields.c src/format/report_fields.h \
	src/format/report_folded.c \
	src/format/report_json.c \
	src/format/report_pprof.c \
	src/format/report_probes.c src/format/report_probes.h \
	src/format/report_stacks.c src/format/report_stacks.h \
	src/format/report_svg.c \
	src/format/report_text.c \
	src/format/text_calls.c src/format/text_calls.h \
	src/format/tick_profile.c src/format/tick_profile.h \
	src/format/unwrapper.c src/format/unwrapper.h \
	src/format/varint.h \
	src/model/alphabet.c src/model/alphabet.h \
	src/model/budget.c src/model/budget.h \
	src/model/call_builder.c src/model/call_builder.h \
	src/model/catalog.c src/model/catalog.h \
	src/model/cautions.c src/model/cautions.h \
	src/model/counts.c src/model/counts.h \
	src/model/diff.c src/model/diff.h \
	src/model/emitter.c src/model/emitter.h \
	src/model/event.h \
	src/model/histogram.c src/model/histogram.h \
	src/model/jump_arrows.c src/model/jump_arrows.h \
	src/model/key_sort.c src/model/key_sort.h \
	src/model/limits.h \
	src/model/listing.c src/model/listing.h \
	src/model/narrowing.c src/model/narrowing.h \
	src/model/probe_counts.c src/model/probe_counts.h \
	src/model/probe_figures.c src/model/probe_figures.h \
	src/model/probe_spec.c src/model/probe_spec.h \
	src/model/probe_totals.c src/model/probe_totals.h \
	src/model/profile.c src/model/profile.h \
	src/model/pruner.c src/model/pruner.h \
	src/model/query.h \
	src/model/renumbering.c src/model/renumbering.h \
	src/model/replay.c src/model/replay.h \
	src/model/snapshot.c src/model/snapshot.h \
	src/model/summary.c src/model/summary.h \
	src/model/time_range.c src/model/time_range.h \
	src/model/timing.c src/model/timing.h \
	src/model/trace_totals.c src/model/trace_totals.h \
	src/model/tree.c src/model/tree.h \
	src/model/tree_rank.c \
	src/model/view_flame.c \
	src/model/view_hot_lists.c \
	src/model/view_input.c \
	src/model/view_probes.c \
	src/model/view_stacks.c \
	src/model/view_tracing.c \
	src/model/views.h \
	src/model/weight.c src/model/weight.h \
	src/source/address_space.c src/source/address_space.h \
	src/source/allocators.c src/source/allocators.h \
	src/source/bpf_events.c src/source/bpf_events.h \
	src/source/bpf_loader.c src/source/bpf_loader.h \
	src/source/bpf_tables.c src/source/bpf_tables.h \
	src/source/bpf_tally.c src/source/bpf_tally.h \
	src/source/call_map.c src/source/call_map.h \
	src/source/code_files.c src/source/code_files.h \
	src/source/command.c src/source/command.h \
	src/source/event_spec.c src/source/event_spec.h \
	src/source/file_shelf.c src/source/file_shelf.h \
	src/source/ftrace_claim.c src/source/ftrace_claim.h \
	src/source/ftrace_control.c src/source/ftrace_control.h \
	src/source/ftrace_decoder.c src/source/ftrace_decoder.h \
	src/source/ftrace_functions.c src/source/ftrace_functions.h \
	src/source/ftrace_guardian.c src/source/ftrace_guardian.h \
	src/source/ftrace_journal.c src/source/ftrace_journal.h \
	src/source/ftrace_meter.c src/source/ftrace_meter.h \
	src/source/ftrace_page.h \
	src/source/ftrace_pipes.c src/source/ftrace_pipes.h \
	src/source/ftrace_rivals.c src/source/ftrace_rivals.h \
	src/source/hooked_file.c src/source/hooked_file.h \
	src/source/kernel_lookup.c src/source/kernel_lookup.h \
	src/source/kernel_signature.c src/source/kernel_signature.h \
	src/source/mapped_file.c src/source/mapped_file.h \
	src/source/perf_event.c src/source/perf_event.h \
	src/source/perf_record.c src/source/perf_record.h \
	src/source/perf_ring.c src/source/perf_ring.h \
	src/source/perf_set.c src/source/perf_set.h \
	src/source/probe_plan.c src/source/probe_plan.h \
	src/source/probe_target.c src/source/probe_target.h \
	src/source/process_table.c src/source/process_table.h \
	src/source/procfs.c src/source/procfs.h \
	src/source/record.h \
	src/source/record_reader.c src/source/record_reader.h \
	src/source/scope.c src/source/scope.h \
	src/source/site_list.c src/source/site_list.h \
	src/source/stack_roots.c src/source/stack_roots.h \
	src/source/tracefs.c src/source/tracefs.h \
	src/source/trap_cost.c src/source/trap_cost.h \
	src/source/tree_plan.c src/source/tree_plan.h \
	src/source/uprobe_link.c src/source/uprobe_link.h \
	src/symbols/arch.h \
	src/symbols/binary.c src/symbols/binary.h \
	src/symbols/cfi.c src/symbols/cfi.h \
	src/symbols/cfi_expression.c src/symbols/cfi_expression.h \
	src/symbols/cfi_program.c src/symbols/cfi_program.h \
	src/symbols/debug_file.c src/symbols/debug_file.h \
	src/symbols/debug_info.c src/symbols/debug_info.h \
	src/symbols/debuginfod.c src/symbols/debuginfod.h \
	src/symbols/demangle.c src/symbols/demangle.h \
	src/symbols/disassembly.c src/symbols/disassembly.h \
	src/symbols/elf_file.c src/symbols/elf_file.h \
	src/symbols/elf_symbols.c src/symbols/elf_symbols.h \
	src/symbols/examined_file.c src/symbols/examined_file.h \
	src/symbols/function_code.c src/symbols/function_code.h \
	src/symbols/gopclntab.c src/symbols/gopclntab.h \
	src/symbols/kernel_symbols.c src/symbols/kernel_symbols.h \
	src/symbols/libunwind_step.c src/symbols/libunwind_step.h \
	src/symbols/operation.h \
	src/symbols/perf_map.c src/symbols/perf_map.h \
	src/symbols/plt.c src/symbols/plt.h \
	src/symbols/signature.c src/symbols/signature.h \
	src/symbols/signature_dwarf.c \
	src/symbols/symbol_table.c src/symbols/symbol_table.h \
	src/symbols/system_calls.c src/symbols/system_calls.h \
	src/symbols/unwind_table.c src/symbols/unwind_table.h \
	src/symbols/unwinder.c src/symbols/unwinder.h

if ARM64
libfunctop_a_SOURCES += src/symbols/arch_arm64.c src/symbols/arch_arm64.h \
	src/symbols/encoding_arm64.h src/symbols/operation_arm64.c
else
libfunctop_a_SOURCES += src/symbols/arch_x86_64.c src/symbols/arch_x86_64.h \
	src/symbols/operation_x86_64.c
endif

src/format/report_svg.$(OBJEXT): src/format/report_svg.js
EXTRA_DIST += src/format/report_svg.js

system_call_list.h:
	$(AM_V_GEN)echo '#include <sys/syscall.h>' | $(CC) $(CPPFLAGS) -E -dM - | \
		sed -n 's/^#define SYS_\([a-z0-9_]*\) .*/SYSTEM_CALL(\1)/p' | sort >$@

src/symbols/system_calls.$(OBJEXT) lint: system_call_list.h
CLEANFILES += system_call_list.h
