libfunctop_a_SOURCES += \
	src/sources/ftrace/ftrace.c src/sources/ftrace/ftrace.h \
	src/sources/ftrace/ftrace_claim.c src/sources/ftrace/ftrace_claim.h \
	src/sources/ftrace/ftrace_control.c src/sources/ftrace/ftrace_control.h \
	src/sources/ftrace/ftrace_decoder.c src/sources/ftrace/ftrace_decoder.h \
	src/sources/ftrace/ftrace_functions.c src/sources/ftrace/ftrace_functions.h \
	src/sources/ftrace/ftrace_guardian.c src/sources/ftrace/ftrace_guardian.h \
	src/sources/ftrace/ftrace_journal.c src/sources/ftrace/ftrace_journal.h \
	src/sources/ftrace/ftrace_meter.c src/sources/ftrace/ftrace_meter.h \
	src/sources/ftrace/ftrace_page.h \
	src/sources/ftrace/ftrace_pipes.c src/sources/ftrace/ftrace_pipes.h \
	src/sources/ftrace/ftrace_rivals.c src/sources/ftrace/ftrace_rivals.h \
	src/sources/ftrace/narrowing.c src/sources/ftrace/narrowing.h \
	src/sources/ftrace/trace_completion.c src/sources/ftrace/trace_completion.h \
	src/sources/ftrace/trace_driver.c src/sources/ftrace/trace_driver.h \
	src/sources/ftrace/trace_intake.c src/sources/ftrace/trace_intake.h \
	src/sources/ftrace/trace_settings.c src/sources/ftrace/trace_settings.h \
	src/sources/ftrace/trace_state.h \
	src/sources/ftrace/trace_status.c src/sources/ftrace/trace_status.h \
	src/sources/ftrace/tracing.c src/sources/ftrace/tracing.h
