/* Reads the name of a java.lang.Thread from a JVM's heap, while its collector may move it. */
#pragma once

#include "resolve/runtime/hotspot/hotspot_vm.h"

struct hotspot_objects {
	/* Offsets. Java 8 has no coder. */
	uint32_t thread_name, thread_owner, string_value, string_coder, array_length, array_data;
	bool has_narrow_references, has_zgc, has_generations;
	uint64_t narrow_base, narrow_shift;
	uint64_t heap, collections; /* the addresses of the CollectedHeap, and of its count */
	uint64_t bad_colours; /* of ZGC: the address of the mask for references that may be stale */
};

/* Returns false if something is missing, as it is while the JVM starts. */
bool hotspot_objects_examine(struct hotspot_objects *objects, struct hotspot_vm *vm);

/* The way from a JavaThread to its name, as it was at one time. */
struct hotspot_trail {
	uint64_t thread_slot, name_slot; /* where the two references are */
	uint64_t contents;		 /* a hash of them, and of the count of collections */
	bool may_be_stale;		 /* ZGC may have moved the string, and put another there */
};

/* The name of a JavaThread, or NULL. The caller frees it. */
char *hotspot_objects_thread_name(const struct hotspot_objects *objects, struct hotspot_vm *vm,
				  uint64_t thread, struct hotspot_trail *trail);
/* Whether it still leads to the same name. That takes a single read. */
bool hotspot_objects_trail_holds(const struct hotspot_objects *objects, struct hotspot_vm *vm,
				 const struct hotspot_trail *trail);
