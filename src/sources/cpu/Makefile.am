libfunctop_a_SOURCES += \
	src/sources/cpu/chain_use.c src/sources/cpu/chain_use.h \
	src/sources/cpu/coverage.c src/sources/cpu/coverage.h \
	src/sources/cpu/cpu.c src/sources/cpu/cpu.h \
	src/sources/cpu/frame_sampling.c src/sources/cpu/frame_sampling.h \
	src/sources/cpu/multiplexing.c src/sources/cpu/multiplexing.h \
	src/sources/cpu/sampling_cost.c src/sources/cpu/sampling_cost.h
