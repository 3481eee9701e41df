/* The names of the routines that a JVM generates into a few large blobs, such as its intrinsics. */
#pragma once

#include "resolve/runtime/hotspot/hotspot_vm.h"

struct hotspot_stub {
	uint64_t start, end;
	uint64_t name; /* its address in the JVM */
};

/* Start with `list` set and the rest zero. */
struct hotspot_stubs {
	uint64_t list;	 /* the address of StubCodeDesc::_list, or 0 if the JVM is stripped */
	uint64_t newest; /* its head, when it was last read */
	VEC(struct hotspot_stub) all;
};

/* The name is empty if the address is in none of them. */
void hotspot_stubs_name(struct hotspot_stubs *stubs, struct hotspot_vm *vm, uint64_t address,
			hotspot_name name);
void hotspot_stubs_free(struct hotspot_stubs *stubs);
