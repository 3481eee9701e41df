libfunctop_a_SOURCES += \
	src/sources/probes/kernel_signature.c src/sources/probes/kernel_signature.h \
	src/sources/probes/probe_calls.c src/sources/probes/probe_calls.h \
	src/sources/probes/probe_group.c src/sources/probes/probe_group.h \
	src/sources/probes/probe_plan.c src/sources/probes/probe_plan.h \
	src/sources/probes/probes.c src/sources/probes/probes.h
