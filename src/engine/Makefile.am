libfunctop_a_SOURCES += \
	src/engine/annotation.c src/engine/annotation.h \
	src/engine/command_lines.c src/engine/command_lines.h \
	src/engine/config.h \
	src/engine/engine.c src/engine/engine.h \
	src/engine/history.c src/engine/history.h \
	src/engine/live.c src/engine/live.h \
	src/engine/loop.c src/engine/loop.h \
	src/engine/recorder/conditions.c src/engine/recorder/conditions.h \
	src/engine/recorder/excerpt.c src/engine/recorder/excerpt.h \
	src/engine/recorder/numbered_files.c src/engine/recorder/numbered_files.h \
	src/engine/recorder/recorder.c src/engine/recorder/recorder.h \
	src/engine/recorder/settings.c src/engine/recorder/settings.h \
	src/engine/saving.c src/engine/saving.h \
	src/engine/setup.c src/engine/setup.h \
	src/engine/state.h \
	src/engine/stream.c src/engine/stream.h
