libfunctop_a_SOURCES += \
	src/linux/capabilities.h \
	src/linux/counters.c src/linux/counters.h \
	src/linux/event_spec.c src/linux/event_spec.h \
	src/linux/lockdown.c src/linux/lockdown.h \
	src/linux/perf_open.c src/linux/perf_open.h \
	src/linux/perf_record.c src/linux/perf_record.h \
	src/linux/perf_sample.c src/linux/perf_sample.h \
	src/linux/perf_set.c src/linux/perf_set.h \
	src/linux/pressure.c src/linux/pressure.h \
	src/linux/process_memory.c src/linux/process_memory.h \
	src/linux/procfs.c src/linux/procfs.h \
	src/linux/record.h \
	src/linux/record_reader.c src/linux/record_reader.h \
	src/linux/stack_roots.c src/linux/stack_roots.h \
	src/linux/tracefs.c src/linux/tracefs.h
