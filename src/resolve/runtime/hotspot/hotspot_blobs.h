/* The pieces of code in a JVM's code cache, which it calls blobs. */
#pragma once

#include "base/arena.h"
#include "resolve/runtime/hotspot/hotspot_streams.h"
#include "resolve/runtime/hotspot/hotspot_vm.h"

enum hotspot_blob_kind {
	BLOB_STUB,
	BLOB_METHOD,  /* an nmethod: compiled, or the wrapper of a native method */
	BLOB_ADAPTER, /* between the interpreter's way of calling and another */
	BLOB_DEOPTIMISER,
	BLOB_CONTINUATION, /* the stubs that mount virtual threads */
};

struct hotspot_blob {
	uint64_t start, code, end;
	enum hotspot_blob_kind kind;
	uint32_t frame_size; /* in bytes, with the return address; or 0 */
	const char *name;

	uint64_t identity;
	uint64_t known_from; /* an older stack may have had other code here */
	uint64_t checked_at; /* it was still the same at this time */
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

/* Whether it had not gone by `time`. That may take a read. */
bool hotspot_blob_lasts(struct hotspot_blob *blob, struct hotspot_vm *vm, uint64_t time);
/*
 * The compiler describes a piece of code at its end. Returns the offset of the scope for the first
 * such place from `address` on, or 0. `*is_exact` says whether that place is `address` itself.
 */
uint32_t hotspot_blob_scope(const struct hotspot_blob *blob, const struct hotspot_layout *layout,
			    uint64_t address, bool *is_exact);
