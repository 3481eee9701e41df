#include "resolve/runtime/hotspot/hotspot_blobs.h"

#include "base/clock.h"
#include "base/text.h"

/* Code that was in use this recently may have been there until just now. */
#define RECENTLY (100 * MILLISECOND)

enum {
	MAP_WINDOW = 512,
	MOST_HOPS = 1 << 14,
	LARGEST_BLOB = 64 << 20,
	LARGEST_FRAME_WORDS = 1 << 17,
	LARGEST_DEBUG_TABLE = 1 << 20,
};

/* A copy of the start of a block. */
struct header {
	uint64_t blob; /* its address */
	const uint8_t *fields;
	size_t size;
	uint8_t bytes[2 * HOTSPOT_LARGEST_HEADER];
};

static uint64_t pointer_in(const struct header *header, uint16_t offset)
{
	return hotspot_field(header->fields, header->size, offset, sizeof(uint64_t));
}

static int32_t int_in(const struct header *header, uint16_t offset)
{
	return (int32_t)hotspot_field(header->fields, header->size, offset, sizeof(int32_t));
}

static uint64_t place_in(const struct header *header, struct hotspot_place place)
{
	return (place.pointer ? pointer_in(header, place.pointer) : header->blob) +
	       (uint64_t)(place.offset ? int_in(header, place.offset) : 0);
}

/* Returns false unless the block is in use. A small one may be the last in its mapping. */
static bool read_header(struct hotspot_vm *vm, uint64_t blob, struct header *header)
{
	const struct hotspot_layout *layout = &vm->layout;
	size_t before = layout->block.size, size = before + layout->nmethod.size;
	uint64_t block = blob - before;

	if (!process_memory_read(&vm->memory, block, header->bytes, size) &&
	    !process_memory_read(&vm->memory, block, header->bytes,
				 size = MAX(before, MIN(size, -block % 4096))))
		return false;
	header->blob = blob;
	header->fields = header->bytes + before;
	header->size = size - before;
	return hotspot_field(header->bytes, before, layout->block.is_used, 1);
}

/* No two nmethods have one compile id. One whose classes are unloaded first loses its Method. */
static uint64_t identity_of(const struct hotspot_layout *layout, const struct header *header,
			    enum hotspot_blob_kind kind)
{
	uint64_t identity = hash_mix(pointer_in(header, layout->blob.name),
				     (uint32_t)int_in(header, layout->blob.size));

	if (kind != BLOB_METHOD)
		return identity;
	return hash_mix(hash_mix(identity, pointer_in(header, layout->nmethod.method)),
			(uint32_t)int_in(header, layout->nmethod.compile_id));
}

bool hotspot_blob_is_there(const struct hotspot_blob *blob, struct hotspot_vm *vm)
{
	struct header header;

	return read_header(vm, blob->start, &header) &&
	       identity_of(&vm->layout, &header, blob->kind) == blob->identity;
}

bool hotspot_blob_lasts(struct hotspot_blob *blob, struct hotspot_vm *vm, uint64_t time)
{
	if (time <= blob->checked_at || blob->has_gone)
		return time <= blob->checked_at;

	uint64_t calm_since = hotspot_watch_calm_since(&vm->watches.code, &vm->memory, time);
	if (calm_since != NEVER && blob->alive_while == calm_since) {
		blob->checked_at = vm->watches.code.read_at;
		return true;
	}

	uint64_t now = clock_now();
	if (!hotspot_blob_is_there(blob, vm)) {
		blob->has_gone = !vm->memory.failure;
		return hotspot_vm_has_ended(vm);
	}
	blob->checked_at = now;
	if (calm_since <= time)
		blob->alive_while = calm_since;
	return true;
}

/* Where the blob that holds `address` starts, or 0. */
static uint64_t find_start(struct hotspot_vm *vm, uint64_t address)
{
	const struct hotspot_heap *heap = hotspot_heap_of(&vm->layout, address);
	uint8_t window[MAP_WINDOW];

	if (!heap)
		return 0;

	uint64_t segment = (address - heap->start) >> heap->segment_shift, first = segment + 1;
	for (unsigned i = 0; i < MOST_HOPS; i++) {
		if (segment < first) {
			first = segment - MIN(segment, sizeof(window) - 1);
			if (!process_memory_read(&vm->memory, heap->segment_map + first, window,
						 segment - first + 1))
				return 0;
		}

		uint8_t back = window[segment - first];
		if (back == HOTSPOT_FREE_SEGMENT || back > segment)
			return 0;
		if (!back)
			return heap->start + (segment << heap->segment_shift) +
			       vm->layout.block.size;
		segment -= back;
	}
	return 0;
}

static const char *name_at(struct hotspot_blobs *blobs, struct hotspot_vm *vm, uint64_t address)
{
	char *known = map_pointer(&blobs->names, address);
	hotspot_name name;

	if (known)
		return known;
	hotspot_read_name(&vm->memory, address, name);
	if (!*name)
		return NULL;
	blobs->size += sizeof(name);
	return map_insert(&blobs->names, address)->pointer = arena_text(&blobs->arena, name);
}

static enum hotspot_blob_kind kind_of(const char *name)
{
	if (!strcmp(name, "nmethod") || !strcmp(name, "native nmethod"))
		return BLOB_METHOD;
	if (text_ends_with(name, " adapters"))
		return BLOB_ADAPTER;
	if (!strcmp(name, "DeoptimizationBlob") || !strcmp(name, "UncommonTrapBlob"))
		return BLOB_DEOPTIMISER;
	if (!strcmp(name, "ExceptionBlob") || strstr(name, "rethrow") ||
	    strstr(name, "unwind_exception") || strstr(name, "exception_from_callee"))
		return BLOB_THROWER;
	return text_starts_with(name, "StubRoutines") && strcasestr(name, "continuation")
		       ? BLOB_CONTINUATION
		       : BLOB_STUB;
}

static struct memory_piece plan_copy(struct hotspot_blobs *blobs, const struct header *header,
				     struct hotspot_place from, struct hotspot_place to,
				     struct cursor *copy)
{
	uint64_t start = place_in(header, from), size = place_in(header, to) - start;

	/* The wrapper of a native method has none. */
	if (size > LARGEST_DEBUG_TABLE)
		size = 0;

	void *bytes = arena_alloc(&blobs->arena, size + 1);
	blobs->size += size;
	*copy = cursor_over(bytes, size);
	return (struct memory_piece){ start, bytes, .size = size };
}

static bool read_nmethod(struct hotspot_blobs *blobs, struct hotspot_vm *vm,
			 const struct header *header, struct hotspot_blob *blob)
{
	const typeof(vm->layout.nmethod) *fields = &vm->layout.nmethod;
	struct memory_piece pieces[] = {
		plan_copy(blobs, header, fields->pcs, fields->pcs_end, &blob->pcs),
		plan_copy(blobs, header, fields->scopes, fields->scopes_end, &blob->scopes),
		plan_copy(blobs, header, fields->metadata, fields->metadata_end, &blob->metadata),
	};

	blob->method = pointer_in(header, fields->method);
	blob->compile_id = (uint32_t)int_in(header, fields->compile_id);
	blob->original_pc = int_in(header, fields->original_pc);
	blob->deopt_handlers[0] = place_in(header, fields->deopt_handler);
	blob->deopt_handlers[1] = place_in(header, fields->deopt_method_handle_handler);
	blob->stubs = place_in(header, fields->stubs);
	blob->exception_handler = place_in(header, fields->exception_handler);
	process_memory_gather(&vm->memory, pieces, ARRAY_SIZE(pieces));
	return pieces[0].is_read && pieces[1].is_read && pieces[2].is_read &&
	       hotspot_blob_is_there(blob, vm);
}

static struct hotspot_blob *read_blob(struct hotspot_blobs *blobs, struct hotspot_vm *vm,
				      uint64_t address)
{
	const struct hotspot_layout *layout = &vm->layout;
	uint64_t now = clock_now(), start = find_start(vm, address);
	struct header header;

	if (!start || !read_header(vm, start, &header))
		return NULL;

	uint32_t size = (uint32_t)int_in(&header, layout->blob.size);
	uint32_t words = (uint32_t)int_in(&header, layout->blob.frame_size);
	struct hotspot_blob blob = {
		start,
		place_in(&header, layout->blob.code),
		start + size,
		.frame_size = words < LARGEST_FRAME_WORDS ? words * (uint32_t)sizeof(uint64_t) : 0,
		.checked_at = now,
		.alive_while = NEVER,
	};
	if (size > LARGEST_BLOB || address < start || address >= blob.end || blob.code < start)
		return NULL;
	blob.name = name_at(blobs, vm, pointer_in(&header, layout->blob.name));
	if (!blob.name)
		return NULL;
	blob.kind = kind_of(blob.name);
	blob.identity = identity_of(layout, &header, blob.kind);
	if (blob.kind == BLOB_METHOD && !read_nmethod(blobs, vm, &header, &blob))
		return NULL;
	blob.known_from = blob.kind == BLOB_METHOD ? hotspot_vm_calm_since(vm, NEVER) : 0;
	blobs->size += sizeof(blob);
	return arena_copy(&blobs->arena, &blob, sizeof(blob));
}

static void add(struct hotspot_blobs *blobs, struct hotspot_vm *vm, struct hotspot_blob *blob,
		uint64_t time)
{
	size_t end = vec_count_up_to(&blobs->present, start, blob->end - 1), first = end;
	struct hotspot_watch *watch = &vm->watches.code;

	for (; first && blobs->present.items[first - 1].blob->end > blob->start; first--) {
		struct hotspot_blob *displaced = blobs->present.items[first - 1].blob;
		uint64_t calm_since = hotspot_watch_calm_since(watch, &vm->memory, NEVER);

		displaced->has_gone = true;
		if (displaced->checked_at + RECENTLY > time ||
		    displaced->alive_while == watch->previous)
			blob->known_from = MAX(blob->known_from, MIN(calm_since, blob->checked_at));
	}
	vec_erase(&blobs->present, first, end - first);
	vec_insert(&blobs->present, first, (struct hotspot_blob_entry){ blob->start, blob });
}

struct hotspot_blob *hotspot_blobs_find(struct hotspot_blobs *blobs, struct hotspot_vm *vm,
					uint64_t address, uint64_t time)
{
	size_t count = vec_count_up_to(&blobs->present, start, address);
	struct hotspot_blob *blob = count ? blobs->present.items[count - 1].blob : NULL;

	if (blob && address < blob->end && hotspot_blob_lasts(blob, vm, time))
		return blob;
	blob = read_blob(blobs, vm, address);
	if (blob)
		add(blobs, vm, blob, time);
	return blob;
}

void hotspot_blobs_free(struct hotspot_blobs *blobs)
{
	vec_free(&blobs->present);
	map_free(&blobs->names);
	arena_free(&blobs->arena);
	blobs->size = 0;
}

static int32_t in_pc_desc(const struct hotspot_blob *blob, const struct hotspot_layout *layout,
			  size_t index, uint16_t field)
{
	return (int32_t)hotspot_field(blob->pcs.at, cursor_left(&blob->pcs),
				      index * layout->pc_desc.size + field, sizeof(int32_t));
}

static size_t count_places(const struct hotspot_blob *blob, const struct hotspot_layout *layout)
{
	return cursor_left(&blob->pcs) / layout->pc_desc.size;
}

static size_t count_places_before(const struct hotspot_blob *blob,
				  const struct hotspot_layout *layout, uint64_t address)
{
	int64_t wanted = (int64_t)(address - blob->code);
	size_t low = 0, high = count_places(blob, layout);

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (in_pc_desc(blob, layout, middle, layout->pc_desc.pc) < wanted)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct hotspot_description place_at(const struct hotspot_blob *blob,
					   const struct hotspot_layout *layout, size_t index)
{
	if (index >= count_places(blob, layout))
		return (struct hotspot_description){ UINT64_MAX, 0 };
	return (struct hotspot_description){
		blob->code + (uint64_t)in_pc_desc(blob, layout, index, layout->pc_desc.pc),
		(uint32_t)in_pc_desc(blob, layout, index, layout->pc_desc.scope)
	};
}

struct hotspot_description hotspot_blob_describe(const struct hotspot_blob *blob,
						 const struct hotspot_layout *layout,
						 uint64_t address)
{
	return place_at(blob, layout, count_places_before(blob, layout, address));
}

uint32_t hotspot_blob_scope_before(const struct hotspot_blob *blob,
				   const struct hotspot_layout *layout, uint64_t address)
{
	return place_at(blob, layout, count_places_before(blob, layout, address + 1) - 1).scope;
}
