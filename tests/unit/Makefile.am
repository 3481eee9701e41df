if HAVE_CMOCKA
check_PROGRAMS += tests/unit/unit
endif
tests_unit_unit_LDADD = $(LDADD) $(CMOCKA_LIBS)
tests_unit_unit_SOURCES = \
	tests/unit/engine_bench.h \
	tests/unit/main.c \
	tests/unit/test_budget.c \
	tests/unit/test_call_builder.c \
	tests/unit/test_containers.c \
	tests/unit/test_counter_samples.c \
	tests/unit/test_counts.c \
	tests/unit/test_coverage.c \
	tests/unit/test_events.c \
	tests/unit/test_fatal.c \
	tests/unit/test_ftrace_decoder.c \
	tests/unit/test_ftrace_functions.c \
	tests/unit/test_fuzz_inputs.c \
	tests/unit/test_history.c \
	tests/unit/test_hotspot.c \
	tests/unit/test_limits.c \
	tests/unit/test_live_limits.c \
	tests/unit/test_narrowing.c \
	tests/unit/test_operations.c \
	tests/unit/test_probe_spec.c \
	tests/unit/test_processes.c \
	tests/unit/test_properties.c \
	tests/unit/test_pruner.c \
	tests/unit/test_python.c \
	tests/unit/test_recorded_machine.c \
	tests/unit/test_recorder.c \
	tests/unit/test_roster.c \
	tests/unit/test_scope_usage.c \
	tests/unit/test_stack_index.c \
	tests/unit/test_stuck.c \
	tests/unit/test_symbols.c \
	tests/unit/test_system.c \
	tests/unit/test_text.c \
	tests/unit/test_timing.c \
	tests/unit/test_trace_intake.c \
	tests/unit/test_tree.c \
	tests/unit/test_tree_rank.c \
	tests/unit/test_units.c \
	tests/unit/test_unwind_table.c \
	tests/unit/test_v8.c \
	tests/unit/unit.h \
	$(FUZZ_TARGET_FILES)
