libfunctop_a_SOURCES += \
	src/sources/cpu/cpu.c src/sources/cpu/cpu.h
