libfunctop_a_SOURCES += \
	src/sources/proc_profile/proc_profile.c src/sources/proc_profile/proc_profile.h
