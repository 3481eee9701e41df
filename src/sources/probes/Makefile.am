libfunctop_a_SOURCES += \
	src/sources/probes/kernel_signature.c src/sources/probes/kernel_signature.h \
	src/sources/probes/planned_function.h \
	src/sources/probes/probe_calls.c src/sources/probes/probe_calls.h \
	src/sources/probes/probe_group.c src/sources/probes/probe_group.h \
	src/sources/probes/probe_keys.c src/sources/probes/probe_keys.h \
	src/sources/probes/probe_plan.c src/sources/probes/probe_plan.h \
	src/sources/probes/probe_readings.c src/sources/probes/probe_readings.h \
	src/sources/probes/probes.c src/sources/probes/probes.h \
	src/sources/probes/slow_calls.c src/sources/probes/slow_calls.h \
	src/sources/probes/slow_hooks.c src/sources/probes/slow_hooks.h \
	src/sources/probes/slow_parts.c src/sources/probes/slow_parts.h \
	src/sources/probes/trampolines.c src/sources/probes/trampolines.h
