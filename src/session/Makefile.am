libfunctop_a_SOURCES += \
	src/session/allowance.c src/session/allowance.h \
	src/session/code_files.c src/session/code_files.h \
	src/session/core.c src/session/core.h \
	src/session/scope.c src/session/scope.h \
	src/session/stack_counts.c src/session/stack_counts.h \
	src/session/uprobes/attached_file.c src/session/uprobes/attached_file.h \
	src/session/uprobes/attachment.c src/session/uprobes/attachment.h \
	src/session/uprobes/probe_target.c src/session/uprobes/probe_target.h \
	src/session/uprobes/scope_files.c src/session/uprobes/scope_files.h \
	src/session/uprobes/site_list.c src/session/uprobes/site_list.h \
	src/session/uprobes/slicer.c src/session/uprobes/slicer.h
