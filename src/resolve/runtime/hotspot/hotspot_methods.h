/* The names and lines of a JVM's methods, by the address of a Method. */
#pragma once

#include "base/arena.h"
#include "resolve/runtime/hotspot/hotspot_vm.h"

struct hotspot_method {
	uint64_t bytecodes;  /* their address */
	uint64_t class_mark; /* see hotspot_class_mark() */
	uint32_t bytecode_count;
	bool runs_continuation; /* it is what mounts a virtual thread */

	/* The rest is for hotspot_methods.c. */
	uint64_t identity;    /* a hash of all that was read */
	uint64_t shape;	      /* and of a part that one read can check */
	uint64_t known_from;  /* an older stack may have had another method here */
	uint64_t checked_at;  /* it was still the same at this time */
	uint64_t alive_while; /* it is as long as this is hotspot_vm_calm_since(); or NEVER */
	struct script_function function;
	struct map locations; /* by bytecode index, and whether it is inlined */
	size_t lines_size;
	uint8_t lines[];
};

/* A zeroed one is empty. */
struct hotspot_methods {
	struct map by_address;
	struct map classes; /* by address; they hold while `classes_since` is the calm time */
	uint64_t classes_since;
	struct arena class_arena;
	size_t size; /* in bytes, roughly */
};

/*
 * The method that a stack taken at `time` had at `address`, or NULL if that is in doubt. The result
 * lasts until the next call.
 */
struct hotspot_method *hotspot_methods_find(struct hotspot_methods *methods, struct hotspot_vm *vm,
					    uint64_t address, uint64_t time);
/* The one that is there now, for a caller that can tell by other means whether it is the right one.
 */
struct hotspot_method *hotspot_methods_peek(struct hotspot_methods *methods, struct hotspot_vm *vm,
					    uint64_t address);
/* `bci` is the index of a bytecode, or HOTSPOT_NO_BCI. */
uint32_t hotspot_methods_locate(struct hotspot_methods *methods, const struct hotspot_vm *vm,
				struct hotspot_method *method, uint32_t bci, bool is_inlined);
void hotspot_methods_free(struct hotspot_methods *methods);

#define HOTSPOT_NO_BCI UINT32_MAX
