/* Reads the name of a java.lang.Thread from a JVM's heap, while its collector may move it. */
#pragma once

#include "resolve/runtime/hotspot/hotspot_vm.h"

struct hotspot_objects {
	/* Offsets. Java 8 has no coder. */
	uint32_t thread_name, thread_owner, string_value, string_coder, array_length, array_data;
	bool has_narrow_references, has_zgc, has_generations;
	uint64_t narrow_base, narrow_shift;
	uint64_t heap;	      /* the CollectedHeap */
	uint64_t bad_colours; /* of ZGC: the address of the mask for references that may be stale */
};

/* Returns false if something is missing, as it is while the JVM starts. */
bool hotspot_objects_examine(struct hotspot_objects *objects, struct hotspot_vm *vm);
/*
 * The name of a JavaThread, or NULL. The caller frees it. `*may_be_stale` is set if ZGC may have
 * moved the string and put another in its place.
 */
char *hotspot_objects_thread_name(const struct hotspot_objects *objects, struct hotspot_vm *vm,
				  uint64_t thread, bool *may_be_stale);
