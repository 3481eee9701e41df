/*
 * Names kernel addresses: one by one for as long as that will do, and else from the whole list of
 * symbols, which is read in the background, and again as code is added. What the kernel has
 * announced comes before either.
 */
#pragma once

#include "linux/record.h"
#include "resolve/inlines.h"

struct noted_site {
	struct code_site site;
	uint64_t serial;
};

typedef VEC(struct noted_site) noted_site_vec;

/* BPF code that was announced among the samples, and so was there when they were taken. */
struct announcement {
	uint64_t start, end, serial;
	char *name;
	bool is_expiring; /* samples that are on their way may still need it */
};

extern const struct job_queue kallsyms_queue;

struct kernel_names {
	const struct resolve_context *context;
	struct kernel_symbols symbols;
	bool is_loaded, is_loading;   /* the whole list */
	struct kernel_lookup *lookup; /* until it is loaded; may be NULL */
	bool has_tried_lookup, is_opening_lookup;
	char *build_id;
	struct inline_queue inlines; /* with --vmlinux */
	uint32_t guest_location;

	struct map images;	/* by the names of modules */
	struct map locations;	/* by address */
	noted_site_vec unnamed; /* waiting for the next list */
	uint64_t next_load, load_interval;

	/* Modules and BPF programs can be unloaded, and others then take their addresses. */
	noted_site_vec movable;
	uint64_t checked_serial; /* those before it are known to have been named rightly */
	struct map sampled;	 /* their addresses that were asked for since the last check */
	VEC(struct announcement) announced; /* by start */
	uint64_t next_serial;		    /* of sites and announcements */
};

void kernel_names_init(struct kernel_names *names, const struct resolve_context *context);
void kernel_names_free(struct kernel_names *names);
/* Starts reading the list, if that has not been done. */
void kernel_names_load(struct kernel_names *names);
/* Starts reading the list again, unless that is under way. */
void kernel_names_reload(struct kernel_names *names);
/*
 * Reads the list again if sampled code has been unloaded; or if some addresses have no name, when
 * the time has come or `now`.
 */
void kernel_names_update(struct kernel_names *names, bool now);
void kernel_names_announce(struct kernel_names *names, const struct bpf_code *code);

/* `*enters_interrupt` says whether the frame above was interrupted rather than calling. */
uint32_t kernel_names_location(struct kernel_names *names, uint64_t address,
			       bool *enters_interrupt);
/* `module` is "" or a module's name. */
uint32_t kernel_names_function(struct kernel_names *names, const char *module, const char *name);
/* The name of the function at an address and of its module, or NULL. They last until the next
 * call. */
const char *kernel_names_lookup(struct kernel_names *names, uint64_t address, const char **module);
