libfunctop_a_SOURCES += \
	src/engine/annotation.c src/engine/annotation.h \
	src/engine/engine.c src/engine/engine.h \
	src/engine/history.c src/engine/history.h \
	src/engine/live.c src/engine/live.h \
	src/engine/pruning.c src/engine/pruning.h \
	src/engine/saving.c src/engine/saving.h \
	src/engine/setup.h \
	src/engine/stream.c src/engine/stream.h \
	src/engine/suspension.c src/engine/suspension.h
