/* What a profile is weighted by, from its name: NAME[:u|:k] [period=N] */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum event_family {
	FAMILY_CPU, /* cycles where there is a PMU, and else the timer */
	FAMILY_OFF_CPU,
	FAMILY_WALL,
	FAMILY_ALLOC,
	FAMILY_LEAKS,
	FAMILY_TIMER,
	FAMILY_SOFTWARE,
	FAMILY_TRACEPOINT,
	FAMILY_HARDWARE,
};

/* A zeroed one is CPU time. */
struct event_spec {
	enum event_family family;
	char name[128]; /* with its modifier */
	uint32_t type;	/* these two as in struct perf_event_attr */
	uint64_t config;
	uint64_t period; /* 0 for a rate, or for every hit */
	bool excludes_kernel, excludes_user;
	bool is_of_kernel; /* it never fires in user code */
};

/* A tracepoint is looked up in tracefs. */
bool event_spec_parse(struct event_spec *spec, const char *text, struct error *error);
/* All names, whether this machine has their events or not, and its tracepoints. */
text_list event_spec_names(void);
/* A few words on what it measures. */
const char *event_spec_meaning(const struct event_spec *spec);

static inline bool event_spec_has_waits(const struct event_spec *spec)
{
	return spec->family == FAMILY_OFF_CPU || spec->family == FAMILY_WALL;
}

static inline bool event_spec_has_bytes(const struct event_spec *spec)
{
	return spec->family == FAMILY_ALLOC || spec->family == FAMILY_LEAKS;
}

/* Whether it happens seldom enough for every hit to be taken. */
static inline bool event_spec_has_hits(const struct event_spec *spec)
{
	return spec->family == FAMILY_SOFTWARE || spec->family == FAMILY_TRACEPOINT;
}

static inline bool event_spec_is_syscall(const struct event_spec *spec)
{
	return text_starts_with(spec->name, "syscalls:");
}
/* Of one of the kernel's generic events; else NULL. */
const char *event_spec_name_of(uint32_t type, uint64_t config);
