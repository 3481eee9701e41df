#include "sources/events/allocators.h"

enum {
	NO_ARGUMENT = UINT8_MAX
};

struct allocator {
	const char *name;
	uint8_t size, count; /* which arguments multiply to the size */
	bool stands_alone;   /* it neither jumps to another allocator nor is jumped to */
};

static const struct allocator c_allocators[] = {
	{ "malloc", 0, .count = NO_ARGUMENT },	       { "calloc", 1, .count = 0 },
	{ "realloc", 1, .count = NO_ARGUMENT },	       { "reallocarray", 2, .count = 1 },
	{ "posix_memalign", 2, .count = NO_ARGUMENT }, { "aligned_alloc", 1, .count = NO_ARGUMENT },
	{ "memalign", 1, .count = NO_ARGUMENT },       { "valloc", 0, NO_ARGUMENT, true },
	{ "pvalloc", 0, NO_ARGUMENT, true },	       { "mallocx", 0, .count = NO_ARGUMENT },
	{ "rallocx", 1, .count = NO_ARGUMENT },
};

/* Under these, a program can link an allocator beside the C library's. */
static const char *const prefixes[] = { "", "je_", "_rjem_", "tc_", "mi_" };

/* On a whole system only these are looked at, since each file takes time to open. */
static const char *const usual_libraries[] = { "libc",	      "libstdc++",	    "libc++",
					       "libc++abi",   "libjemalloc",	    "libtcmalloc",
					       "libmimalloc", "libtcmalloc_minimal" };

static bool is_operator_new(const char *symbol)
{
	static const char *const endings[] = { "", "RKSt9nothrow_t", "St11align_val_t",
					       "St11align_val_tRKSt9nothrow_t" };

	if (!text_starts_with(symbol, "_Znwm") && !text_starts_with(symbol, "_Znam"))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (!strcmp(symbol + strlen("_Znwm"), endings[i]))
			return true;
	return false;
}

static const struct allocator *allocator_named(const char *symbol)
{
	if (is_operator_new(symbol))
		return &c_allocators[0];
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		for (size_t j = 0;
		     text_starts_with(symbol, prefixes[i]) && j < ARRAY_SIZE(c_allocators); j++)
			if (!strcmp(symbol + strlen(prefixes[i]), c_allocators[j].name))
				return &c_allocators[j];
	return NULL;
}

static bool may_jump_out(const struct function_code *code)
{
	vec_foreach(operation, &code->operations)
		if (operation_is_branch(operation) && !function_code_holds(code, operation->target))
			return true;
	return code->doubt;
}

static bool add_site(site_list *sites, const struct function_code *code,
		     const struct allocator *allocator)
{
	const uint8_t *registers = operation_argument_registers(false);
	const uint8_t factors[] = { allocator->size, allocator->count };
	size_t factor_count = allocator->count == NO_ARGUMENT ? 1 : 2;
	uint32_t needed = 0;

	for (size_t i = 0; i < factor_count; i++)
		needed |= 1U << registers[factors[i]];

	struct entry_site entry = function_code_entry(code, needed);
	if (!entry.operation)
		return false;

	struct probe_site *site = site_list_at(sites, 0, code->file, entry.operation);
	site->frame_size = entry.frame_size;
	site->roles = ROLE_ENTRY;
	if (!allocator->stands_alone)
		site->roles |= ROLE_MAY_BE_PASSED_TO | (may_jump_out(code) ? ROLE_MAY_PASS_ON : 0);
	for (size_t i = 0; i < factor_count; i++)
		site->arguments[i] = site_operand(place_in_register(registers[factors[i]]), 0);
	for (size_t i = 0; i < ARRAY_SIZE(code->spans); i++)
		site->own_code[i] = site_span(entry.operation->address, code->spans[i]);
	return true;
}

static void plan_file(struct allocator_plan *plan, struct object_file *file)
{
	vec_foreach(symbol, &file->symbols.symbols) {
		const char *name = symbol_name(&file->symbols, symbol);
		const struct allocator *allocator =
			symbol->kind == SYMBOL_STUB ? NULL : allocator_named(name);

		if (!allocator)
			continue;

		struct function_code code = function_code_read(file, symbol->start);
		if (symbol->kind == SYMBOL_RESOLVER || !file->is_native ||
		    !add_site(&plan->sites, &code, allocator))
			notes_add(&plan->left_out, "%s:%s", text_basename(file->path), name);
		function_code_free(&code);
	}
}

static void plan_files(struct allocator_plan *plan, struct scope_files *scope_files,
		       const char *image)
{
	const scope_file_vec *files = scope_files_list(scope_files, image);

	vec_foreach(listed, files) {
		/* The dynamic linker's own allocator only serves it while it starts. */
		if (map_insert(&plan->seen, (*listed)->identity)->value++ ||
		    text_starts_with(text_basename((*listed)->file.path), "ld-linux"))
			continue;

		struct object_file *file = scope_files_open(scope_files, *listed);
		if (file)
			plan_file(plan, file);
	}
}

void allocators_plan(struct allocator_plan *plan, struct scope_files *scope_files)
{
	if (!scope_files->search.is_whole_system)
		plan_files(plan, scope_files, NULL);
	else
		for (size_t i = 0; i < ARRAY_SIZE(usual_libraries); i++)
			plan_files(plan, scope_files, usual_libraries[i]);
}

void allocator_plan_free(struct allocator_plan *plan)
{
	vec_free(&plan->sites);
	text_list_free(&plan->left_out);
	map_free(&plan->seen);
}
