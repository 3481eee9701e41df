libfunctop_a_SOURCES += \
	src/sources/sources.c src/sources/sources.h

include src/sources/cpu/Makefile.am
include src/sources/events/Makefile.am
include src/sources/ftrace/Makefile.am
include src/sources/probes/Makefile.am
include src/sources/proc_profile/Makefile.am
include src/sources/user_graph/Makefile.am
