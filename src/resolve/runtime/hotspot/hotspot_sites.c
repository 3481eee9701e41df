#include "resolve/runtime/hotspot/hotspot_sites.h"

#include "base/text.h"

#define STUBS_IMAGE "[jvm stubs]"

enum {
	MOST_INLINED = 256,
	SHORTEST_CALL = 2,
	LONGEST_CALL = 8,
};

struct blob_in_vm {
	struct hotspot_vm *vm;
	const struct hotspot_blob *blob;
};

static bool read_code(void *context, uint64_t address, void *into, size_t size)
{
	const struct blob_in_vm *own = context;

	return process_memory_read(&own->vm->memory, address, into, size);
}

static uint64_t next_described(void *context, uint64_t address)
{
	const struct blob_in_vm *own = context;

	return hotspot_blob_describe(own->blob, &own->vm->layout, address).address;
}

static struct hotspot_stream scopes_of(const struct hotspot_vm *vm, const struct hotspot_blob *blob)
{
	return (struct hotspot_stream){ blob->scopes, vm->layout.version >= 20 };
}

static void look_ahead(struct hotspot_vm *vm, struct hotspot_site *site)
{
	const struct hotspot_blob *blob = site->blob;
	struct hotspot_code code = {
		CODE_INTERPRETER,	    vm->layout.interpreter_start,
		vm->layout.interpreter_end, .context = &(struct blob_in_vm){ vm, blob },
		.read = read_code,	    .next_described = next_described
	};

	if (blob) {
		code.kind = blob->kind == BLOB_METHOD	 ? CODE_COMPILED
			    : blob->kind == BLOB_ADAPTER ? CODE_ADAPTER
			    : blob->kind == BLOB_THROWER ? CODE_THROWER
							 : CODE_STUB;
		code.start = blob->code;
		code.end = blob->end;
		code.frame_size = blob->frame_size;
	}

	struct hotspot_outlook outlook = hotspot_lookahead(&code, site->address);
	site->rule = outlook.rule;
	if (blob && outlook.origin.described != UINT64_MAX)
		site->scope =
			hotspot_blob_describe(blob, &vm->layout, outlook.origin.described).scope;
	site->is_in_bare_loop = blob && outlook.origin.is_in_bare_loop;
	if (site->is_in_bare_loop)
		site->scope = hotspot_scope_in_common(
			scopes_of(vm, blob), site->scope,
			hotspot_blob_scope_before(blob, &vm->layout, site->address));
}

static bool follows_call(struct hotspot_vm *vm, uint64_t address)
{
	uint8_t code[LONGEST_CALL];
	struct x86_instruction at;

	if (!process_memory_read(&vm->memory, address - sizeof(code), code, sizeof(code)))
		return false;
	for (size_t size = SHORTEST_CALL; size <= sizeof(code); size++)
		if (x86_instruction_decode(cursor_over(code + sizeof(code) - size, size), &at) &&
		    at.size == size && x86_instruction_is_call(&at))
			return true;
	return false;
}

/* A method's code ends with a stub for each direct call into the interpreter, and then handlers. */
static bool is_in_handler(const struct hotspot_blob *blob, uint64_t address)
{
	return blob->exception_handler > blob->code && address >= blob->exception_handler;
}

static bool is_in_call_stub(const struct hotspot_blob *blob, uint64_t address)
{
	return blob->stubs > blob->code && address >= blob->stubs &&
	       address < blob->exception_handler;
}

static void examine_running(struct hotspot_vm *vm, struct hotspot_site *site)
{
	const struct hotspot_blob *blob = site->blob;

	/* These replace the frames around them. */
	if (blob && blob->kind == BLOB_DEOPTIMISER)
		return;
	if (blob && is_in_handler(blob, site->address))
		site->rule = hotspot_rule_of_frame(X86_RSP, blob->frame_size);
	else
		look_ahead(vm, site);
}

static void examine_return(struct hotspot_vm *vm, struct hotspot_site *site)
{
	const struct hotspot_blob *blob = site->blob;
	uint64_t address = site->address;
	struct hotspot_description described = hotspot_blob_describe(blob, &vm->layout, address);

	site->role = SITE_CALL;
	site->rule = hotspot_rule_of_frame(X86_RSP, blob->frame_size);
	if (address == vm->layout.call_stub_return) {
		site->rule = hotspot_rule_of_frame(X86_RBP, 2 * sizeof(uint64_t));
	} else if (address == blob->deopt_handlers[0] || address == blob->deopt_handlers[1]) {
		site->role = SITE_DEOPTIMISED;
	} else if (described.address == address) {
		site->scope = described.scope;
	} else if (address != vm->layout.return_barrier && follows_call(vm, address)) {
		/* Except at a safepoint, a method may have registers saved below its frame. */
		if (blob->kind == BLOB_METHOD || !blob->frame_size)
			look_ahead(vm, site);
		if (site->rule.kind == RULE_NONE && blob->frame_size)
			site->rule = hotspot_rule_of_frame(X86_RSP, blob->frame_size);
	} else if (blob->kind == BLOB_CONTINUATION &&
		   (!vm->layout.return_barrier || address == vm->layout.return_barrier)) {
		vm->layout.return_barrier = address;
		site->role = SITE_BARRIER;
		site->rule.kind = RULE_NONE;
	} else {
		site->role = SITE_NO_CALL;
		site->rule.kind = RULE_NONE;
	}
}

static struct hotspot_site *create(struct hotspot_sites *sites, struct hotspot_sighting seen)
{
	struct hotspot_vm *vm = sites->vm;
	struct hotspot_site site = { NEVER, .address = seen.address };

	if (!hotspot_is_interpreter(&vm->layout, seen.address)) {
		site.blob = hotspot_blobs_find(&sites->blobs, vm, seen.address - seen.is_return,
					       seen.time);
		if (!site.blob)
			return NULL;
		site.kind = site.blob->kind;
	}
	if (site.blob && seen.is_return)
		examine_return(vm, &site);
	else
		examine_running(vm, &site);
	if (vm->memory.failure && !hotspot_vm_has_ended(vm))
		return NULL;
	sites->size += sizeof(site) + 2 * sizeof(struct map_entry);
	return arena_copy(&sites->arena, &site, sizeof(site));
}

struct hotspot_site *hotspot_sites_find(struct hotspot_sites *sites, struct hotspot_sighting seen)
{
	struct hotspot_vm *vm = sites->vm;
	uint64_t key = seen.address << 1 | seen.is_return;
	struct hotspot_site *site = map_pointer(&sites->by_address, key);
	uint64_t calm_since = hotspot_watch_calm_since(&vm->watches.code, &vm->memory, seen.time);

	if (site && site->kind == BLOB_METHOD && seen.compile_id) {
		if (site->blob->compile_id == seen.compile_id)
			return site;
	} else if (site && site->sure_while == calm_since && calm_since <= seen.time) {
		return site;
	}
	if (!site || (site->blob && !hotspot_blob_lasts(site->blob, vm, seen.time))) {
		site = create(sites, seen);
		if (!site)
			return NULL;
		map_insert(&sites->by_address, key)->pointer = site;
	}
	if (!site->blob)
		return site;
	if (site->kind == BLOB_METHOD && seen.compile_id)
		return site->blob->compile_id == seen.compile_id ? site : NULL;
	if (site->blob->known_from <= calm_since)
		site->sure_while = site->blob->alive_while;
	return seen.time >= site->blob->known_from ? site : NULL;
}

static uint32_t stub_location(struct hotspot_sites *sites, const struct hotspot_site *site)
{
	const struct hotspot_blob *blob = site->blob;
	hotspot_name name = "";

	if (site->role == SITE_BARRIER)
		return script_names_location(
			sites->vm->names,
			script_names_function(
				sites->vm->names,
				(struct script_source){ HOTSPOT_LANGUAGE, "[java]",
							.name = "[unmounted frames]" }),
			0, false);
	if (blob->kind == BLOB_METHOD)
		text_copy(name, "static call stub");
	else if (!blob->frame_size)
		hotspot_stubs_name(&sites->stubs, sites->vm,
				   site->address - (site->role == SITE_CALL), name);
	return script_names_stub(sites->vm->names, STUBS_IMAGE, *name ? name : blob->name);
}

static struct hotspot_method *method_in(struct hotspot_sites *sites,
					const struct hotspot_blob *blob, uint64_t address,
					uint64_t time)
{
	struct hotspot_method *method =
		hotspot_methods_find(&sites->methods, sites->vm, address, time);

	if (method)
		return method;
	/* Classes last as long as the code that was compiled from them. */
	method = hotspot_methods_peek(&sites->methods, sites->vm, address);
	return method && hotspot_blob_is_there(blob, sites->vm) ? method : NULL;
}

/* Returns how many locations there are, or 0. */
static uint32_t locate_methods(struct hotspot_sites *sites, struct hotspot_site *site,
			       uint64_t time, uint32_t locations[MOST_INLINED])
{
	struct hotspot_vm *vm = sites->vm;
	const struct hotspot_blob *blob = site->blob;
	uint32_t offset = site->scope;

	for (uint32_t count = 0; count < MOST_INLINED; count++) {
		struct hotspot_scope scope = { .bci = HOTSPOT_NO_BCI };
		uint64_t address = blob->method;

		if (offset && !hotspot_scope_at(scopes_of(vm, blob), offset, &scope))
			return 0;
		if (offset)
			address = hotspot_field(blob->metadata.at, cursor_left(&blob->metadata),
						(scope.method - UINT64_C(1)) * sizeof(uint64_t),
						sizeof(uint64_t));

		struct hotspot_method *method = method_in(sites, blob, address, time);

		if (!method)
			return 0;
		site->runs_continuation |= !count && method->runs_continuation;
		offset = scope.caller;
		if (!count && site->is_in_bare_loop)
			scope.bci = HOTSPOT_NO_BCI;
		locations[count] =
			hotspot_methods_locate(&sites->methods, vm, method, scope.bci, offset);
		if (!offset)
			return count + 1;
	}
	return 0;
}

bool hotspot_sites_name(struct hotspot_sites *sites, struct hotspot_site *site, uint64_t time)
{
	uint32_t locations[MOST_INLINED], count = 1;

	if (site->location_count || site->role == SITE_DEOPTIMISED || site->role == SITE_NO_CALL)
		return site->location_count;
	if (site->blob->kind != BLOB_METHOD ||
	    (site->role == SITE_RUNNING && is_in_call_stub(site->blob, site->address)))
		locations[0] = stub_location(sites, site);
	else
		count = locate_methods(sites, site, time, locations);
	site->locations =
		count <= ARRAY_SIZE(site->few_locations)
			? memcpy(site->few_locations, locations, count * sizeof(*locations))
			: arena_copy(&sites->arena, locations, count * sizeof(*locations));
	sites->size += count * sizeof(*locations);
	site->location_count = count;
	return count;
}

static void forget(struct hotspot_sites *sites)
{
	hotspot_blobs_free(&sites->blobs);
	hotspot_methods_free(&sites->methods);
	map_free(&sites->by_address);
	arena_free(&sites->arena);
	sites->size = 0;
}

bool hotspot_sites_trim(struct hotspot_sites *sites)
{
	bool is_full =
		sites->size + sites->blobs.size + sites->methods.size > HOTSPOT_LARGEST_CACHE;

	if (is_full)
		forget(sites);
	return is_full;
}

void hotspot_sites_free(struct hotspot_sites *sites)
{
	forget(sites);
	hotspot_stubs_free(&sites->stubs);
}
