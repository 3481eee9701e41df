libfunctop_a_SOURCES += \
	src/session/allowance.c src/session/allowance.h \
	src/session/bpf_programs.c src/session/bpf_programs.h \
	src/session/budget.c src/session/budget.h \
	src/session/code_files.c src/session/code_files.h \
	src/session/estimate.c src/session/estimate.h \
	src/session/frame_readers.c src/session/frame_readers.h \
	src/session/offers.c src/session/offers.h \
	src/session/perf_job.c src/session/perf_job.h \
	src/session/roster.c src/session/roster.h \
	src/session/scope.c src/session/scope.h \
	src/session/scope_usage.c src/session/scope_usage.h \
	src/session/scope_watch.c src/session/scope_watch.h \
	src/session/session.c src/session/session.h \
	src/session/session_settings.c src/session/session_settings.h \
	src/session/source.h \
	src/session/stack_counts.c src/session/stack_counts.h \
	src/session/uprobes/attachment.c src/session/uprobes/attachment.h \
	src/session/uprobes/file_links.c src/session/uprobes/file_links.h \
	src/session/uprobes/moved_sites.c src/session/uprobes/moved_sites.h \
	src/session/uprobes/probe_set.c src/session/uprobes/probe_set.h \
	src/session/uprobes/probe_target.c src/session/uprobes/probe_target.h \
	src/session/uprobes/scope_files.c src/session/uprobes/scope_files.h \
	src/session/uprobes/site_list.c src/session/uprobes/site_list.h \
	src/session/uprobes/static_target.c src/session/uprobes/static_target.h
