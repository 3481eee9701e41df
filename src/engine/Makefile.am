libfunctop_a_SOURCES += \
	src/engine/annotation.c src/engine/annotation.h \
	src/engine/config.h \
	src/engine/engine.c src/engine/engine.h \
	src/engine/history.c src/engine/history.h \
	src/engine/live.c src/engine/live.h \
	src/engine/loop.c src/engine/loop.h \
	src/engine/saving.c src/engine/saving.h \
	src/engine/setup.c src/engine/setup.h \
	src/engine/state.h \
	src/engine/stream.c src/engine/stream.h
