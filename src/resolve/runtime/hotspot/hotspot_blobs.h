/* The pieces of code in a JVM's code cache, which it calls blobs. */
#pragma once

#include "base/arena.h"
#include "resolve/runtime/hotspot/hotspot_streams.h"
#include "resolve/runtime/hotspot/hotspot_vm.h"

enum hotspot_blob_kind {
	BLOB_STUB,
	BLOB_METHOD,  /* an nmethod: compiled, or the wrapper of a native method */
	BLOB_ADAPTER, /* between the interpreter's way of calling and another */
	BLOB_THROWER,
	BLOB_DEOPTIMISER,
	BLOB_CONTINUATION, /* the stubs that mount virtual threads */
};

struct hotspot_blob {
	uint64_t start, code, end;
	enum hotspot_blob_kind kind;
	uint32_t frame_size; /* in bytes, with the return address; or 0 */
	const char *name;

	uint64_t identity;
	uint64_t known_from;  /* an older stack may have had other code here */
	uint64_t checked_at;  /* it was still the same at this time */
	uint64_t alive_while; /* it is as long as this is the code's `calm_since`; or NEVER */
	bool has_gone;

	/* Only of a method. */
	uint64_t method;
	uint32_t compile_id;
	int32_t original_pc;
	uint64_t deopt_handlers[2];
	uint64_t stubs, exception_handler;
	struct cursor pcs, scopes, metadata;
};

struct hotspot_blob_entry {
	uint64_t start;
	struct hotspot_blob *blob;
};

/* A zeroed one is empty. Blobs stay in memory until all are freed. */
struct hotspot_blobs {
	VEC(struct hotspot_blob_entry) present; /* by address */
	struct map names;			/* by their address in the JVM */
	struct arena arena;
	size_t size; /* in bytes, roughly */
};

/* The blob that has been at `address` since `time` or has come later; see `known_from`. Or NULL. */
struct hotspot_blob *hotspot_blobs_find(struct hotspot_blobs *blobs, struct hotspot_vm *vm,
					uint64_t address, uint64_t time);
void hotspot_blobs_free(struct hotspot_blobs *blobs);

bool hotspot_blob_is_there(const struct hotspot_blob *blob, struct hotspot_vm *vm);
/* Whether it had not gone by `time`. That may take a read. */
bool hotspot_blob_lasts(struct hotspot_blob *blob, struct hotspot_vm *vm, uint64_t time);

/* A place in a method's code that the compiler has described. */
struct hotspot_description {
	uint64_t address; /* UINT64_MAX if there is none */
	uint32_t scope;	  /* its offset, or 0 */
};

/* The first from `address` on. */
struct hotspot_description hotspot_blob_describe(const struct hotspot_blob *blob,
						 const struct hotspot_layout *layout,
						 uint64_t address);
/* Of the last one up to `address`, or 0. */
uint32_t hotspot_blob_scope_before(const struct hotspot_blob *blob,
				   const struct hotspot_layout *layout, uint64_t address);
