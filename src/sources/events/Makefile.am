libfunctop_a_SOURCES += \
	src/sources/events/allocations.c src/sources/events/allocations.h \
	src/sources/events/allocators.c src/sources/events/allocators.h \
	src/sources/events/counted_event.c src/sources/events/counted_event.h \
	src/sources/events/event_links.c src/sources/events/event_links.h \
	src/sources/events/events.c src/sources/events/events.h \
	src/sources/events/holdings.c src/sources/events/holdings.h \
	src/sources/events/wakings.c src/sources/events/wakings.h \
	src/sources/events/witnesses.c src/sources/events/witnesses.h
