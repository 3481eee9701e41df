libfunctop_a_SOURCES += \
	src/cli/cli.c src/cli/cli.h \
	src/cli/command.c src/cli/command.h \
	src/cli/diff.c \
	src/cli/doctor.c \
	src/cli/focus.c src/cli/focus.h \
	src/cli/idle_options.c src/cli/idle_options.h \
	src/cli/keep_options.c src/cli/keep_options.h \
	src/cli/keyboard.c src/cli/keyboard.h \
	src/cli/load.c src/cli/load.h \
	src/cli/open.c \
	src/cli/option_table.c src/cli/option_table.h \
	src/cli/options.c src/cli/options.h \
	src/cli/record.c \
	src/cli/remedy.c src/cli/remedy.h \
	src/cli/report.c \
	src/cli/report_file.c src/cli/report_file.h \
	src/cli/signals.c src/cli/signals.h \
	src/cli/top.c \
	src/cli/viewer.c src/cli/viewer.h \
	src/cli/watch.c src/cli/watch.h
