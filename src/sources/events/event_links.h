/* Attaches the programs that count tracepoints and waits, and finds the waits that have begun. */
#pragma once

#include "bpf_host/bpf_loader.h"
#include "linux/event_spec.h"
#include "linux/record.h"

/* A zeroed one is detached. The kernel undoes it when we exit, in whatever way. */
struct event_links {
	struct bpf_link *hits;		   /* of the tracepoint, or of switches between tasks */
	struct bpf_link *wakeups, *finder; /* only for waits */
};

/* The program that does the counting. */
enum program_id bpf_events_program(const struct event_spec *spec);
/* For a tracepoint or for waits; other events need no links. */
bool bpf_events_attach(struct event_links *links, struct bpf_loader *loader,
		       const struct event_spec *spec, struct error *error);
/* Open waits are added to their counts up to `waits_until`, or dropped if that is 0. */
void bpf_events_detach(struct event_links *links, const struct bpf_loader *loader,
		       uint64_t waits_until);
/* Opens a wait for each thread of the scope that has none, and adds its RECORD_COUNTED_STACK. */
void bpf_events_find_waits(const struct event_links *links, const struct bpf_loader *loader,
			   record_vec *records);
