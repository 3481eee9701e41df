libfunctop_a_SOURCES += \
	src/sources/cpu/perf_job.c src/sources/cpu/perf_job.h \
	src/sources/cpu/sampling.c src/sources/cpu/sampling.h \
	src/sources/cpu/sampling_status.c src/sources/cpu/sampling_status.h
