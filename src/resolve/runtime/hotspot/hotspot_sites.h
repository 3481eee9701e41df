/* What is known of each address in a JVM's code that a stack has had. */
#pragma once

#include "resolve/runtime/hotspot/hotspot_blobs.h"
#include "resolve/runtime/hotspot/hotspot_lookahead.h"
#include "resolve/runtime/hotspot/hotspot_methods.h"
#include "resolve/runtime/hotspot/hotspot_stubs.h"

#define HOTSPOT_LARGEST_CACHE ((size_t)48 << 20)

enum hotspot_role {
	SITE_RUNNING,	  /* a thread was interrupted here */
	SITE_CALL,	  /* a return address */
	SITE_DEOPTIMISED, /* stands in for a return address, which the frame has kept */
	SITE_BARRIER,	  /* the same, for frames of a virtual thread that are in the heap */
	SITE_NO_CALL,	  /* nothing returns here */
};

/* Stacks come in batches that find the caches cold, so what each frame needs comes first. */
struct hotspot_site {
	uint64_t sure_while; /* its blob is there as long as this is the code's `calm_since` */
	/* Innermost first. There are none until hotspot_sites_name() has succeeded. */
	const uint32_t *locations;
	uint32_t location_count, few_locations[3];
	enum hotspot_role role;
	bool is_in_bare_loop; /* its innermost methods and its line are not known */
	struct hotspot_rule rule;

	enum hotspot_blob_kind kind; /* its blob's */
	struct hotspot_blob *blob;   /* NULL in the interpreter */
	uint64_t address;
	uint32_t scope;		/* in a method: its offset, or 0 if only the method is known */
	bool runs_continuation; /* its innermost method does */
};

/* Start with `vm` and the list of `stubs` set, and the rest zero. */
struct hotspot_sites {
	struct hotspot_vm *vm;
	struct hotspot_stubs stubs;
	struct hotspot_blobs blobs;
	struct hotspot_methods methods;
	struct map by_address;
	struct arena arena;
	size_t size; /* in bytes, roughly */
};

/* An address that a stack had. */
struct hotspot_sighting {
	uint64_t address; /* a return address is not made one less */
	bool is_return;
	uint64_t time;
	uint64_t compile_id; /* if it was read with the stack; else 0 */
};

/* NULL if there is no code, or if it may not be the code that the stack had. */
struct hotspot_site *hotspot_sites_find(struct hotspot_sites *sites, struct hotspot_sighting seen);
/* For a site with a blob. Returns false if a method is in doubt. */
bool hotspot_sites_name(struct hotspot_sites *sites, struct hotspot_site *site, uint64_t time);
/* Forgets all if it has grown too large, and returns whether it has. No site may be in use. */
bool hotspot_sites_trim(struct hotspot_sites *sites);
void hotspot_sites_free(struct hotspot_sites *sites);
