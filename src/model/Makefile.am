libfunctop_a_SOURCES += \
	src/model/alphabet.c src/model/alphabet.h \
	src/model/call_builder.c src/model/call_builder.h \
	src/model/catalog.c src/model/catalog.h \
	src/model/change.c src/model/change.h \
	src/model/counts.c src/model/counts.h \
	src/model/diff.c src/model/diff.h \
	src/model/emitter.c src/model/emitter.h \
	src/model/event.h \
	src/model/event_name.h \
	src/model/explained_calls.c src/model/explained_calls.h \
	src/model/focus.c src/model/focus.h \
	src/model/limits.h \
	src/model/part_rows.c src/model/part_rows.h \
	src/model/probe_counts.c src/model/probe_counts.h \
	src/model/probe_spec.c src/model/probe_spec.h \
	src/model/probe_totals.c src/model/probe_totals.h \
	src/model/profile.c src/model/profile.h \
	src/model/pruner.c src/model/pruner.h \
	src/model/query.h \
	src/model/renumbering.c src/model/renumbering.h \
	src/model/replay.c src/model/replay.h \
	src/model/rows.h \
	src/model/script_pairs.c src/model/script_pairs.h \
	src/model/setting.c src/model/setting.h \
	src/model/slow_causes.c src/model/slow_causes.h \
	src/model/snapshot.c src/model/snapshot.h \
	src/model/stack_index.c src/model/stack_index.h \
	src/model/thread_states.c src/model/thread_states.h \
	src/model/time_range.c src/model/time_range.h \
	src/model/timeline.h \
	src/model/timing.c src/model/timing.h \
	src/model/trace_totals.c src/model/trace_totals.h \
	src/model/tree.c src/model/tree.h \
	src/model/tree_rank.c \
	src/model/view_diff.c \
	src/model/view_flame.c \
	src/model/view_hot_lists.c \
	src/model/view_input.c \
	src/model/view_probes.c \
	src/model/view_slow_calls.c \
	src/model/view_stacks.c \
	src/model/view_tracing.c \
	src/model/view_waits.c \
	src/model/view_wakers.c \
	src/model/views.h \
	src/model/wait_frames.c src/model/wait_frames.h \
	src/model/wait_names.c src/model/wait_names.h \
	src/model/wait_reasons.c src/model/wait_reasons.h \
	src/model/wide_stacks.c src/model/wide_stacks.h
