#include "sources/user_graph/call_map.h"

#include "symbols/arch/arch.h"
#include "symbols/arch/system_calls.h"
#include "symbols/dwarf/debug_info.h"

static struct function_body *body_at(struct call_map *map, struct object_file *file,
				     uint64_t address)
{
	uint64_t identity = hash_mix((uintptr_t)file, address);
	struct map_entry *known = map_insert(&map->bodies, identity);

	if (!known->pointer)
		known->pointer = xmemdup(&(struct function_body){ function_code_read(file, address),
								  .identity = identity },
					 sizeof(struct function_body));
	return known->pointer;
}

static bool is_call(const struct function_code *code, const struct operation *operation)
{
	if (operation->flow == OP_CALL)
		return true;
	return operation_is_branch(operation) && !function_code_holds(code, operation->target) &&
	       function_code_is_frameless_at(code, operation->address);
}

/* Returns the known one, if there is one with this key. Takes over `name`. */
static struct callee *add_callee(struct call_map *map, char *name, const struct object_file *file,
				 uint64_t address, bool *is_new)
{
	struct map_entry *known =
		map_insert(&map->callees, hash_text(hash_mix((uintptr_t)file, address), name));

	*is_new = !known->pointer;
	if (*is_new)
		known->pointer = xmemdup(&(struct callee){ name, file, .address = address },
					 sizeof(struct callee));
	else
		free(name);
	return known->pointer;
}

static void add_body(struct call_map *map, struct callee *callee, struct object_file *file,
		     uint64_t address)
{
	struct function_body *body = body_at(map, file, address);

	vec_push(&callee->bodies, body);
	vec_foreach(operation, &body->code.operations)
		callee->makes_calls |= is_call(&body->code, operation);
	if (!callee->system_call)
		callee->system_call = system_call_made_by(&body->code);
}

const struct callee *call_map_of_target(struct call_map *map, const struct probe_target *target)
{
	const struct target_entry *first = target->entries.items;
	/* A function has one name in the tree, whichever of its aliases it is called by. */
	char *name = target->entries.count == 1 && !first->is_chosen_by_ifunc &&
				     !target->is_named_by_user
			     ? object_file_name(first->file, first->address)
			     : xstrdup(target->name);
	bool is_new;
	struct callee *callee = add_callee(map, name, first->file, first->address, &is_new);

	for (size_t i = 0; is_new && i < target->entries.count; i++)
		add_body(map, callee, first[i].file, first[i].address);
	return callee;
}

static const struct callee *own_callee(struct call_map *map, struct object_file *file,
				       uint64_t address)
{
	struct code_span span = object_file_span(file, address);
	bool is_new;
	struct callee *callee = add_callee(map, object_file_name(file, address), file,
					   span.start ?: address, &is_new);

	if (is_new && span.size && file->is_native)
		add_body(map, callee, file, span.start);
	return callee;
}

/* NULL if several files offer the symbol, or if none does. */
static const struct callee *imported_callee(struct call_map *map, const char *symbol)
{
	struct probe_target target = probe_target_of_import(&map->scope_files, symbol);
	bool is_disputed = false;

	vec_foreach(entry, &target.entries)
		is_disputed |= entry->file != target.entries.items->file;

	const struct callee *callee =
		target.entries.count && !is_disputed ? call_map_of_target(map, &target) : NULL;
	probe_target_free(&target);
	return callee;
}

const struct callee *call_map_at(struct call_map *map, struct object_file *file, uint64_t address)
{
	bool is_new;

	if (!file)
		return add_callee(map, xstrdup("[unknown]"), NULL, 0, &is_new);

	char *symbol = symbol_table_find(&file->symbols, address)
			       ? object_file_import(file, address)
			       : NULL;
	const struct callee *imported = symbol ? imported_callee(map, symbol) : NULL;
	free(symbol);
	return imported ?: own_callee(map, file, address);
}

static uint64_t slot_of_stub(struct call_map *map, struct object_file *file, uint64_t stub)
{
	vec_foreach(operation, &body_at(map, file, stub)->code.operations)
		if (operation->flow == OP_JUMP)
			return operation->mentioned;
	return 0;
}

/* Where only the process knows which library it took, the call is treated as indirect. */
static void find_callee(struct call_map *map, struct object_file *file, struct call_site *call)
{
	const struct operation *operation = call->operation;
	uint64_t mentioned = operation->target ?: operation->mentioned;
	char *symbol = mentioned ? object_file_import(file, mentioned) : NULL;

	call->callee = symbol ? imported_callee(map, symbol) : NULL;
	call->target = operation->target_place;
	free(symbol);
	if (call->callee || !operation->target)
		return;

	uint64_t slot = symbol ? slot_of_stub(map, file, operation->target) : 0;
	if (slot)
		call->target = (struct place){ (int64_t)(slot - operation->address), REGISTER_IP,
					       NO_REGISTER, .is_in_memory = true };
	else
		call->callee = own_callee(map, file, operation->target);
}

static char *line_of(struct function_body *body, uint64_t address)
{
	struct object_file *file = body->code.file;
	struct debug_info *info = object_file_borrow_dwarf(file);
	int line = 0;
	const char *path = info ? debug_info_line(info, address, &line) : NULL;
	char *text = path && line ? xasprintf("%s:%d", text_basename(path), line) : xstrdup("");

	if (info && !body->line_problem)
		text_replace(&body->line_problem, debug_info_line_problem(info, address));
	object_file_return_dwarf(file, info);
	return text;
}

static bool is_frame_known(const struct function_code *code, const struct operation *operation)
{
	struct unwind_row row = unwind_table_find(&code->file->unwind, operation->address);

	return row.rule == UNWIND_FROM_SP || row.rule == UNWIND_FROM_FP;
}

/* NULL after a call that never returns, or if no probe fits. */
static const struct operation *return_site(const struct function_code *code,
					   const struct operation *call, bool *is_late)
{
	const struct operation *next =
		call->flow == OP_CALL ? function_code_at(code, operation_end(call)) : NULL;

	next = next ? function_code_cheapest_from(code, next, is_late) : NULL;
	return next && is_frame_known(code, next) ? next : NULL;
}

const char *call_map_list_calls(struct call_map *map, struct function_body *body)
{
	const struct function_code *code = &body->code;

	if (code->doubt)
		return code->doubt;
	if (!unwind_table_find_range(&code->file->unwind, code->entry))
		return "it has no unwind table, so its calls cannot be told apart";
	for (size_t i = 0; !body->has_listed_calls && i < code->operations.count; i++) {
		const struct operation *operation = &code->operations.items[i];

		if (!is_call(code, operation))
			continue;
		if (operation->fit == FIT_NONE || operation->flow == OP_BRANCH ||
		    !is_frame_known(code, operation)) {
			/* A jump that may not be tracked is one through a table. */
			body->unseen_calls += operation->flow != OP_JUMP || operation->target;
			continue;
		}

		struct call_site *call = NEW(struct call_site);
		*call = (struct call_site){ .operation = operation,
					    .line = line_of(body, operation->address) };
		bool is_late = false;
		call->after = return_site(code, operation, &is_late);
		body->late_returns += call->after && is_late;
		find_callee(map, code->file, call);
		vec_push(&map->calls, call);
		call->number = (uint32_t)map->calls.count;
		vec_push(&body->calls, call);
	}
	body->has_listed_calls = true;
	return NULL;
}

static struct probe_site *site_in(site_list *sites, const struct function_body *body,
				  const struct operation *operation)
{
	struct probe_site *site = site_list_at(sites, 0, body->code.file, operation);
	struct unwind_row row = unwind_table_find(&body->code.file->unwind, operation->address);

	site->roles |= body->code.file->is_go ? ROLE_GO : 0;
	site->graph.identity = body->identity;
	site->graph.entry = (int32_t)(body->code.entry - operation->address);
	if (is_frame_known(&body->code, operation)) {
		if (row.return_offset != -ENTRY_CFA_OFFSET)
			site->graph.saved_return = row.return_offset;
		site->graph.is_from_fp = row.rule == UNWIND_FROM_FP;
		site->frame_size = row.cfa_offset - (uint32_t)ENTRY_CFA_OFFSET;
	}
	return site;
}

void call_map_add_sites(site_list *sites, const struct function_body *body)
{
	vec_foreach(each, &body->calls) {
		const struct call_site *call = *each;
		struct probe_site *site = site_in(sites, body, call->operation);

		site->roles |= call->operation->flow == OP_CALL ? ROLE_CALL : ROLE_TAIL_CALL;
		site->graph.call = call->number;
		site->graph.size = call->operation->size;
		if (call->callee && call->callee->bodies.count == 1)
			site->graph.callee = call->callee->bodies.items[0]->identity;
		if (!call->callee)
			site_watch_target(site, &body->code, call->operation, call->target);
		if (call->after)
			site_in(sites, body, call->after)->graph.ended_call = call->number;
	}
}

static bool is_jumped_to(const struct callee *root, const struct function_body *body)
{
	vec_foreach(other, &root->bodies)
		if ((*other)->code.file == body->code.file && !body->code.file->is_go &&
		    function_code_jumps_to(&(*other)->code, body->code.entry))
			return true;
	return false;
}

bool call_map_add_root(site_list *sites, struct call_map *map, const struct callee *root,
		       text_list *notes, struct error *error)
{
	vec_foreach(each, &root->bodies) {
		const struct function_body *body = *each;
		struct entry_site entry = function_code_entry(&body->code, 0);

		if (!site_list_add_exits(sites, 0, &map->scope_files, &body->code, notes, error))
			return false;
		if (!entry.operation)
			return error_reject(error, NO_ENTRY_SITE, root->name);
		if (entry.is_late)
			notes_add(notes, LATE_ENTRY_SITE, root->name);

		struct probe_site *site = site_in(sites, body, entry.operation);
		site->roles |= ROLE_ENTRY | (is_jumped_to(root, body) ? ROLE_MAY_BE_PASSED_TO : 0);
		if (!site->graph.is_from_fp)
			site->frame_size = entry.frame_size;
	}
	return true;
}

void call_map_free(struct call_map *map)
{
	map_foreach(entry, &map->bodies) {
		struct function_body *body = entry->pointer;

		function_code_free(&body->code);
		vec_free(&body->calls);
		free(body->line_problem);
	}
	map_foreach(entry, &map->callees) {
		struct callee *callee = entry->pointer;

		free(callee->name);
		free(callee->system_call);
		vec_free(&callee->bodies);
	}
	vec_foreach(call, &map->calls) {
		free((*call)->line);
		free(*call);
	}
	map_free_pointers(&map->bodies);
	map_free_pointers(&map->callees);
	vec_free(&map->calls);
	scope_files_free(&map->scope_files);
}
