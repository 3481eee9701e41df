libfunctop_a_SOURCES += \
	src/base/alloc.c src/base/alloc.h \
	src/base/arena.c src/base/arena.h \
	src/base/attributes.h \
	src/base/bounded_call.c src/base/bounded_call.h \
	src/base/clock.h \
	src/base/cursor.h \
	src/base/descriptors.c src/base/descriptors.h \
	src/base/error.c src/base/error.h \
	src/base/fatal.c src/base/fatal.h \
	src/base/file.c src/base/file.h \
	src/base/file_identity.c src/base/file_identity.h \
	src/base/foreign_file.c src/base/foreign_file.h \
	src/base/jobs.c src/base/jobs.h \
	src/base/key_sort.c src/base/key_sort.h \
	src/base/map.c src/base/map.h \
	src/base/prefetch.h \
	src/base/stall.c src/base/stall.h \
	src/base/suggest.c src/base/suggest.h \
	src/base/text.c src/base/text.h \
	src/base/units.c src/base/units.h \
	src/base/vec.h \
	src/base/worker.c src/base/worker.h
