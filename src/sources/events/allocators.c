#include "sources/events/allocators.h"

#include "bpf/shared_events.h"

/* Arguments are counted from 1 here, so that 0 is none. */
struct allocator {
	const char *name;
	uint8_t arguments[ALLOCATOR_ARGUMENT_COUNT];
	bool stands_alone; /* it neither jumps to another allocator nor is jumped to */
};

#define SIZE(number) [ALLOCATOR_SIZE] = (number)
#define COUNT(number) [ALLOCATOR_COUNT] = (number)
#define FREES [ALLOCATOR_OLD_BLOCK] = 1

static const struct allocator c_allocators[] = {
	{ "malloc", .arguments = { SIZE(1) } },
	{ "free", .arguments = { FREES } },
	{ "calloc", .arguments = { SIZE(2), COUNT(1) } },
	{ "realloc", .arguments = { SIZE(2), FREES } },
	{ "reallocarray", .arguments = { SIZE(3), COUNT(2), FREES } },
	{ "posix_memalign", .arguments = { SIZE(3), [ALLOCATOR_RESULT_PLACE] = 1 } },
	{ "aligned_alloc", .arguments = { SIZE(2) } },
	{ "memalign", .arguments = { SIZE(2) } },
	{ "valloc", { SIZE(1) }, .stands_alone = true },
	{ "pvalloc", { SIZE(1) }, .stands_alone = true },
	{ "mallocx", .arguments = { SIZE(1) } },
	{ "rallocx", .arguments = { SIZE(2), FREES } },
	{ "dallocx", .arguments = { FREES } },
	{ "sdallocx", .arguments = { FREES } },
	{ "free_sized", .arguments = { FREES } },
	{ "free_aligned_sized", .arguments = { FREES } },
};

/* Under these, a program can link an allocator beside the C library's. */
static const char *const prefixes[] = { "", "je_", "_rjem_", "tc_", "mi_" };

/* On a whole system only these are looked at, since each file takes time to open. */
static const char *const usual_libraries[] = { "libc",	      "libstdc++",	    "libc++",
					       "libc++abi",   "libjemalloc",	    "libtcmalloc",
					       "libmimalloc", "libtcmalloc_minimal" };

/* An operator with other parameters is a placement form, which neither allocates nor frees. */
static bool has_usual_parameters(const char *rest)
{
	static const char *const endings[] = { "", "RKSt9nothrow_t", "St11align_val_t",
					       "St11align_val_tRKSt9nothrow_t" };

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (!strcmp(rest, endings[i]))
			return true;
	return false;
}

static bool is_operator_new(const char *symbol)
{
	return (text_starts_with(symbol, "_Znwm") || text_starts_with(symbol, "_Znam")) &&
	       has_usual_parameters(symbol + strlen("_Znwm"));
}

static bool is_operator_delete(const char *symbol)
{
	if (!text_starts_with(symbol, "_ZdlPv") && !text_starts_with(symbol, "_ZdaPv"))
		return false;
	symbol += strlen("_ZdlPv");
	return has_usual_parameters(symbol + (*symbol == 'm'));
}

static const struct allocator *allocator_named(const char *symbol)
{
	if (is_operator_new(symbol) || is_operator_delete(symbol))
		return &c_allocators[is_operator_delete(symbol)];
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

/* Most forms of delete only jump to free, where the block is seen anyway, with one trap less. */
static bool only_passes_block_on(const struct function_code *code)
{
	vec_foreach(operation, &code->operations) {
		if (operation->flow == OP_PLAIN && !operation->written)
			continue;

		char *import =
			operation->flow == OP_JUMP
				? object_file_import(code->file,
						     operation->target ?: operation->mentioned)
				: NULL;
		const struct allocator *next = import ? allocator_named(import) : NULL;

		free(import);
		return next && next->arguments[ALLOCATOR_OLD_BLOCK];
	}
	return false;
}

static bool add_entry(site_list *sites, uint32_t probe, const struct function_code *code,
		      const struct allocator *allocator)
{
	const uint8_t *registers = operation_argument_registers(false);
	uint32_t needed = 0;

	for (size_t i = 0; i < ALLOCATOR_ARGUMENT_COUNT; i++)
		needed |=
			allocator->arguments[i] ? 1U << registers[allocator->arguments[i] - 1] : 0;

	struct entry_site entry = function_code_entry(code, needed);
	if (!entry.operation)
		return false;

	struct probe_site *site = site_list_at(sites, probe, code->file, entry.operation);
	site->frame_size = entry.frame_size;
	site->roles |= allocator->arguments[ALLOCATOR_SIZE] ? ROLE_ENTRY : 0;
	if (!allocator->stands_alone)
		site->roles |= ROLE_MAY_BE_PASSED_TO | (may_jump_out(code) ? ROLE_MAY_PASS_ON : 0);
	for (size_t i = 0; i < ALLOCATOR_ARGUMENT_COUNT; i++)
		if (allocator->arguments[i])
			site->arguments[i] = site_operand(
				place_in_register(registers[allocator->arguments[i] - 1]), 0);
	for (size_t i = 0; i < ARRAY_SIZE(code->spans); i++)
		site->own_code[i] = site_span(entry.operation->address, code->spans[i]);
	return true;
}

static bool returns_first_argument(const char *symbol)
{
	return !strcmp(symbol, "memset") || !strcmp(symbol, "memcpy") || !strcmp(symbol, "memmove");
}

/*
 * Another allocator has exits of its own, but calloc may end in a jump to memset, with the block as
 * its argument. Returns false if the jump goes where a block could be returned unseen.
 */
static bool settle_jump(struct planned_site *site)
{
	struct function_code code = function_code_read(site->file, site->address);
	bool is_understood = true;

	site->settings.roles &= ~(uint32_t)ROLE_JUMP_OUT;
	vec_foreach(jump, &code.operations) {
		if (jump->address != site->address)
			continue;

		char *import = object_file_import(site->file, jump->target ?: jump->mentioned);
		if (import && returns_first_argument(import)) {
			site->settings.roles |= ROLE_RETURN;
			site->settings.result = site_operand(
				place_in_register(operation_argument_registers(false)[0]), 0);
		} else {
			/* Through a register it goes to a case of its own, or to a hook. */
			is_understood = import ? allocator_named(import) != NULL : !jump->target;
		}
		free(import);
	}
	function_code_free(&code);
	return is_understood;
}

static bool add_exits(site_list *sites, const struct function_code *code)
{
	struct scope_files no_files = { 0 };
	text_list notes = { 0 };
	struct error unused;
	bool has_exits =
		site_list_add_exits(sites, 0, &no_files, code, &notes, &unused) && !notes.count;

	for (size_t i = sites->count; i--;) {
		struct probe_site *site = &sites->items[i].settings;

		if (site->roles & ROLE_JUMP_OUT)
			has_exits &= settle_jump(&sites->items[i]);
		if (!site->result.size)
			site->result = site_operand(place_in_register(RESULT_REGISTER), 0);
		if (!(site->roles & (ROLE_ENTRY | ROLE_RETURN)))
			vec_erase(sites, i, 1);
	}
	scope_files_free(&no_files);
	text_list_free(&notes);
	return has_exits;
}

static void plan_function(struct allocator_plan *plan, struct object_file *file,
			  const struct symbol *symbol, const struct allocator *allocator)
{
	bool frees = plan->follows_blocks && allocator->arguments[ALLOCATOR_OLD_BLOCK];
	bool allocates = allocator->arguments[ALLOCATOR_SIZE];

	if (!frees && !allocates)
		return;

	struct function_code code = function_code_read(file, symbol->start);
	bool has_entry =
		(!allocates && only_passes_block_on(&code)) ||
		(symbol->kind != SYMBOL_RESOLVER && file->is_native &&
		 add_entry(frees ? &plan->freeing_sites : &plan->sites, frees, &code, allocator));
	/* Nothing is taken on in a file that is not for this processor. */
	if (!has_entry || (plan->follows_blocks && allocates && !add_exits(&plan->sites, &code)))
		notes_add(!has_entry && frees && file->is_native ? &plan->unwatched
								 : &plan->left_out,
			  "%s:%s", text_basename(file->path), symbol_name(&file->symbols, symbol));
	function_code_free(&code);
}

static void plan_file(struct allocator_plan *plan, struct object_file *file)
{
	vec_foreach(symbol, &file->symbols.symbols) {
		const struct allocator *allocator =
			symbol->kind == SYMBOL_STUB
				? NULL
				: allocator_named(symbol_name(&file->symbols, symbol));

		if (allocator)
			plan_function(plan, file, symbol, allocator);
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
	vec_free(&plan->freeing_sites);
	text_list_free(&plan->left_out);
	text_list_free(&plan->unwatched);
	map_free(&plan->seen);
}
