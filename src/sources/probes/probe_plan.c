#include "sources/probes/probe_plan.h"

#include "bpf_host/bpf_loader.h"
#include "bpf_host/uprobe_link.h"
#include "session/uprobes/static_target.h"
#include "sources/probes/kernel_signature.h"
#include "sources/probes/probe_readings.h"
#include "symbols/static_signature.h"

struct planner {
	struct scope_files *scope_files;
	const struct probe_spec *spec;
	site_list *sites, *kernel_sites;
	uint32_t probe;
	struct planned_function *function;
	struct error *error;
};

static bool calls(const struct function_code *code, uint64_t address)
{
	vec_foreach(operation, &code->operations)
		if (operation->target == address && operation->flow == OP_CALL)
			return true;
	return false;
}

/* f hands a call on to f.part.0, and an old version of a symbol to the new one. */
static void link_entries(struct probe_site *site, uint64_t address,
			 const struct probe_target *target, const struct function_code *codes,
			 size_t index)
{
	const struct function_code *own = &codes[index];
	const char *symbol = target->entries.items[index].symbol;
	bool takes_over = strstr(symbol, ".part") || !symbol[clone_base_length(symbol)];
	size_t wrappers = 0;

	for (const struct function_code *other = codes; other < codes + target->entries.count;
	     other++) {
		if (other == own || other->file != own->file)
			continue;
		if (function_code_jumps_to(own, other->entry))
			site->roles |= ROLE_MAY_PASS_ON;
		if (function_code_jumps_to(other, own->entry))
			site->roles |= ROLE_MAY_BE_PASSED_TO;
		if (takes_over && wrappers < ARRAY_SIZE(site->wrappers) &&
		    calls(other, own->entry) &&
		    !strstr(target->entries.items[other - codes].symbol, ".part"))
			site->wrappers[wrappers++] = site_span(address, other->spans[0]);
	}
}

/* A call that comes by its entry again is told from a new one by not having left in between. */
static void mark_loop(const struct planner *planner, const struct function_code *code)
{
	vec_foreach(operation, &code->operations) {
		bool leaves = operation->flow == OP_RETURN ||
			      (operation_is_branch(operation) &&
			       !function_code_holds(code, operation->target));

		if (code->doubt ||
		    (leaves && (operation->fit == FIT_NONE ||
				(operation->flow != OP_RETURN && !operation->target) ||
				operation->flow == OP_BRANCH))) {
			notes_add(&planner->function->notes,
				  "it loops back to its first instruction, so each round counts as "
				  "a call");
			return;
		}
	}
	vec_foreach(operation, &code->operations)
		if (operation->flow == OP_RETURN ||
		    (operation->flow == OP_JUMP && !function_code_holds(code, operation->target)))
			site_list_at(planner->sites, planner->probe, code->file, operation)
				->roles |= ROLE_ENDS_LOOP;
	vec_foreach(site, planner->sites)
		if (site->settings.probe == planner->probe && site->settings.roles & ROLE_ENTRY &&
		    site->file == code->file && function_code_holds(code, site->address))
			site->settings.roles |= ROLE_MAY_PASS_ON | ROLE_MAY_BE_PASSED_TO;
}

static uint32_t entry_roles(const struct planner *planner)
{
	return ROLE_ENTRY | (planner->spec->until ? ROLE_OPENS_SPAN : 0);
}

static bool ends_by_return(const struct probe_spec *spec)
{
	return spec->is_timed && !spec->until;
}

static bool plan_user_entry(const struct planner *planner, const struct function_code *codes,
			    size_t index, const struct readings *readings)
{
	const struct function_code *code = &codes[index];
	struct entry_site entry = function_code_entry(code, readings->registers);

	if (!entry.operation)
		return error_reject(planner->error, NO_ENTRY_SITE, planner->function->target->name);

	struct probe_site *site =
		site_list_at(planner->sites, planner->probe, code->file, entry.operation);
	site->frame_size = entry.frame_size;
	site->roles |= entry_roles(planner) | (code->file->is_go ? ROLE_GO : 0);
	probe_readings_fill(readings, site);
	link_entries(site, entry.operation->address, planner->function->target, codes, index);
	if (entry.is_late && planner->spec->is_timed)
		notes_add(&planner->function->notes, LATE_ENTRY_SITE, "it");
	if (code->file->is_go && planner->spec->explains_slow_calls)
		notes_add(&planner->function->notes,
			  "a goroutine shares its thread with others, so its slow calls are listed "
			  "but not explained");
	if (entry.is_in_loop)
		mark_loop(planner, code);
	return !ends_by_return(planner->spec) ||
	       site_list_add_exits(planner->sites, planner->probe, planner->scope_files, code,
				   &planner->function->notes, planner->error);
}

/* Its instruction does nothing, and is there to be probed. */
static struct probe_site *add_static_site(const struct planner *planner,
					  const struct target_entry *entry)
{
	struct operation nothing = { entry->address, .fit = FIT_EMULATED };
	struct probe_site *site =
		site_list_at(planner->sites, planner->probe, entry->file, &nothing);

	site->roles |= ROLE_STATIC;
	vec_foreach(planned, planner->sites)
		if (&planned->settings == site)
			planned->semaphore = entry->semaphore;
	return site;
}

static void plan_static_entry(const struct planner *planner, const struct target_entry *entry,
			      const struct readings *readings)
{
	struct probe_site *site = add_static_site(planner, entry);

	site->roles |= entry_roles(planner);
	probe_readings_fill(readings, site);
	planner->function->measures |= MEASURE_AT_POINT;
}

/* A kprobe is set by name. Older kernels take the first function, whose calls would count twice. */
static bool check_name_is_unique(const struct planner *planner, const struct probe_target *target,
				 const struct target_entry *entry)
{
	vec_foreach(other, &target->entries)
		if (other != entry && !strcmp(other->symbol, entry->symbol))
			return error_reject(planner->error, SHARED_KERNEL_NAME, entry->symbol);
	return true;
}

static struct probe_site *add_kernel_site(const struct planner *planner,
					  const struct target_entry *entry, uint32_t roles)
{
	vec_foreach(site, planner->kernel_sites) {
		if (site->address == entry->address && site->settings.probe == planner->probe &&
		    !((site->settings.roles | roles) & ROLE_RETURN)) {
			site->settings.roles |= roles;
			return &site->settings;
		}
	}
	vec_push(planner->kernel_sites, { NULL, entry->address, entry->symbol, FIT_EMULATED,
					  .settings = { .probe = planner->probe, roles } });
	return &vec_last(planner->kernel_sites)->settings;
}

static bool plan_kernel_entry(const struct planner *planner, const struct target_entry *entry,
			      const struct readings *readings)
{
	if (!check_name_is_unique(planner, planner->function->target, entry))
		return false;
	probe_readings_fill(readings, add_kernel_site(planner, entry, entry_roles(planner)));
	if (ends_by_return(planner->spec))
		add_kernel_site(planner, entry, ROLE_RETURN);
	return true;
}

/* The kernel's code cannot be read, so a part that its function hands calls on to is left out. */
static bool is_kernel_part(const struct probe_target *target, const struct target_entry *entry)
{
	return target->module && target->entries.count > 1 && strstr(entry->symbol, ".part");
}

static void note_escapes(struct planned_function *function, const struct target_entry *entry,
			 const struct signature *signature)
{
	if (signature->is_inlined_elsewhere ||
	    (strstr(entry->symbol, ".part") && strcmp(entry->symbol, function->target->name) != 0 &&
	     signature->source != SIGNATURE_FROM_TYPES)) {
		notes_add(&function->notes,
			  "it is inlined in places, and those calls are not counted");
		function->is_partial = true;
	}
	if (signature->problem)
		notes_add(&function->notes, "its parameters and inlined calls are not known: %s",
			  signature->problem);
	if (entry->is_chosen_by_ifunc)
		notes_add(&function->notes, "calls of the same code by other names count too");
}

static void plan_results(const struct planner *planner)
{
	struct planned_function *function = planner->function;
	struct parameter *result = &function->signature.result;

	result->place = place_in_register(RESULT_REGISTER);
	result->has_place = value_is_integer(result->kind);
	function->measures |= (value_is_integer(result->kind) ? MEASURE_RESULT : 0) |
			      (parameter_is_signed(result) ? MEASURE_RESULT_IS_SIGNED : 0);
	if (result->kind == VALUE_UNKNOWN)
		notes_add(&function->notes, "return type unknown");
	vec_foreach(site, function->target->module ? planner->kernel_sites : planner->sites)
		if (site->settings.probe == planner->probe && site->settings.roles & ROLE_RETURN)
			site->settings.result = parameter_operand(result, 0);
}

static struct signature signature_of_entry(const struct planner *planner,
					   const struct target_entry *entry)
{
	if (entry->operands)
		return static_signature_of(entry->file, entry->address, entry->operands);
	if (entry->file)
		return signature_of(entry->file, entry->address);
	return probe_spec_keeps_calls(planner->spec)
		       ? kernel_signature_of(planner->function->target->module, entry->symbol)
		       : (struct signature){ 0 };
}

static bool plan_entry(const struct planner *planner, const struct function_code *codes,
		       size_t index, const struct signature *signature)
{
	const struct target_entry *entry = &planner->function->target->entries.items[index];
	struct readings readings;

	if (!probe_readings_plan(&readings, planner->spec, planner->function, entry, signature,
				 planner->error))
		return false;
	if (!entry->file)
		return plan_kernel_entry(planner, entry, &readings);
	if (!entry->operands)
		return plan_user_entry(planner, codes, index, &readings);
	plan_static_entry(planner, entry, &readings);
	return true;
}

static bool plan_function(const struct planner *planner)
{
	struct planned_function *function = planner->function;
	const struct probe_target *target = function->target;
	struct function_code *codes = xcalloc(target->entries.count, sizeof(*codes));
	bool is_planned = true;

	for (size_t i = 0;
	     !target->module && !probe_spec_is_static(planner->spec) && i < target->entries.count;
	     i++)
		codes[i] = function_code_read(target->entries.items[i].file,
					      target->entries.items[i].address);
	for (size_t i = 0; is_planned && i < target->entries.count; i++) {
		const struct target_entry *entry = &target->entries.items[i];
		struct signature signature = signature_of_entry(planner, entry);

		note_escapes(function, entry, &signature);
		is_planned =
			is_kernel_part(target, entry) || plan_entry(planner, codes, i, &signature);
		if (!i || signature.source > function->signature.source) {
			signature_free(&function->signature);
			function->signature = signature;
		} else {
			signature_free(&signature);
		}
	}
	function->measures |= (planner->spec->is_timed ? MEASURE_TIME : 0) |
			      (planner->spec->explains_slow_calls ? MEASURE_SLOW : 0);
	if (ends_by_return(planner->spec))
		plan_results(planner);
	for (size_t i = 0; i < target->entries.count; i++)
		function_code_free(&codes[i]);
	free(codes);
	return is_planned;
}

static void forget_function(struct planned_function *function)
{
	signature_free(&function->signature);
	text_list_free(&function->notes);
}

static bool plan_end(const struct planner *planner, const struct probe_target *target,
		     const struct target_entry *entry)
{
	if (entry->operands) {
		add_static_site(planner, entry)->roles |= ROLE_ENDS_SPAN;
		return true;
	}
	if (!entry->file) {
		if (!is_kernel_part(target, entry))
			add_kernel_site(planner, entry, ROLE_ENDS_SPAN);
		return check_name_is_unique(planner, target, entry);
	}

	struct function_code code = function_code_read(entry->file, entry->address);
	struct entry_site place = function_code_entry(&code, 0);
	if (place.operation) {
		struct probe_site *site =
			site_list_at(planner->sites, planner->probe, entry->file, place.operation);

		site->frame_size = place.frame_size;
		site->roles |= ROLE_ENDS_SPAN | (entry->file->is_go ? ROLE_GO : 0);
	}
	function_code_free(&code);
	return place.operation || error_reject(planner->error, NO_ENTRY_SITE, target->name);
}

static bool find_targets(probe_target_vec *targets, struct scope_files *scope_files,
			 const struct probe_spec *spec, text_list *choices, struct error *error)
{
	probe_targets_free(targets);
	return probe_spec_is_static(spec)
		       ? static_targets_find(targets, scope_files, spec, error)
		       : probe_targets_find(targets, scope_files, spec, choices, error);
}

/* Without an image of its own, the end is first looked for in that of the start. */
static bool plan_ends(const struct planner *planner, probe_target_vec *ends)
{
	const struct probe_target *start = planner->function->target;
	struct probe_spec nearby = *planner->spec->until;
	bool is_planned = false;

	if (!nearby.image) {
		nearby.image = start->module ? "kernel" : start->entries.items->file->path;
		is_planned =
			find_targets(ends, planner->scope_files, &nearby, NULL, planner->error);
	}
	is_planned = is_planned || find_targets(ends, planner->scope_files, planner->spec->until,
						NULL, planner->error);
	if (!is_planned)
		return false;
	vec_foreach(entry, &ends->items->entries)
		is_planned = is_planned && plan_end(planner, ends->items, entry);
	return is_planned;
}

bool probe_plan_make(struct probe_plan *plan, struct scope_files *scope_files,
		     const struct probe_spec *spec, text_list *choices, struct error *error)
{
	site_list *user = &plan->sites[SIDE_USER], *kernel = &plan->sites[SIDE_KERNEL];
	size_t left_out = 0;

	if (!find_targets(&plan->targets, scope_files, spec, choices, error))
		return false;
	vec_foreach(target, &plan->targets) {
		struct planned_function function = { .target = target };
		struct planner planner = {
			scope_files, spec, user, kernel, (uint32_t)plan->functions.count,
			&function,   error
		};
		size_t user_count = user->count, kernel_count = kernel->count;

		if (plan_function(&planner) && (!spec->until || plan_ends(&planner, &plan->ends))) {
			vec_push(&plan->functions, function);
			continue;
		}
		/* One function that does not suit need not spoil a glob. */
		user->count = user_count;
		kernel->count = kernel_count;
		left_out++;
		forget_function(&function);
	}
	if (left_out && plan->functions.count)
		notes_add(&plan->functions.items[0].notes, "%zu match%s left out: %s", left_out,
			  left_out == 1 ? "" : "es", error->message);
	return plan->functions.count;
}

void probe_plan_free(struct probe_plan *plan)
{
	vec_foreach(function, &plan->functions)
		forget_function(function);
	vec_free(&plan->functions);
	vec_foreach(site, &plan->sites[SIDE_KERNEL])
		bpf_trampoline_free(site->trampoline);
	for (size_t side = 0; side < SIDE_COUNT; side++)
		vec_free(&plan->sites[side]);
	probe_targets_free(&plan->targets);
	probe_targets_free(&plan->ends);
}
