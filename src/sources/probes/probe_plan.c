#include "sources/probes/probe_plan.h"

#include "base/units.h"
#include "bpf_host/uprobe_link.h"
#include "model/event.h"
#include "sources/probes/kernel_signature.h"

struct planner {
	struct scope_files *scope_files;
	const struct probe_spec *spec;
	site_list *sites;
	uint32_t probe;
	struct planned_function *function;
	struct error *error;
};

static bool refuse_name(const struct planner *planner, const struct signature *signature,
			const char *wanted)
{
	const char *name = planner->function->target->name;
	text_buffer names = { 0 };

	vec_foreach(parameter, &signature->parameters)
		if (*parameter->name)
			text_append_item(&names, "%s", parameter->name);
	if (signature->problem)
		error_format(
			planner->error, true,
			"cannot look for '%s' among the parameters of %s, so use arg0, arg1...: %s",
			wanted, name, signature->problem);
	else if (signature->source != SIGNATURE_FROM_TYPES)
		error_format(planner->error, true,
			     "%s has no debug information to find '%s' in; use arg0, arg1...", name,
			     wanted);
	else
		error_format(planner->error, true, "%s has no parameter '%s'; it has %s", name,
			     wanted, names.count ? names.items : "none with a name");
	vec_free(&names);
	return false;
}

/* For arguments whose places do not come from their types. */
static void note_result_pointer(const struct planner *planner, const struct signature *signature)
{
	if (signature->result_pointer == RESULT_POINTER_POSSIBLE)
		notes_add(&planner->function->notes,
			  "if it returns a structure or class by value, arg0 may be a hidden "
			  "pointer to that, and its own arguments then start at arg1");
	else if (signature->result_pointer == RESULT_POINTER_PRESENT)
		notes_add(&planner->function->notes,
			  "it returns its result through a hidden pointer, which is not counted as "
			  "an argument");
}

/* With a type, argN may also stand for a register that the signature does not mention. */
static bool find_parameter(const struct planner *planner, const struct signature *signature,
			   const struct argument_spec *argument, bool is_go,
			   struct parameter *found)
{
	struct argument_places places = argument_places_start(signature->result_pointer, is_go);
	const char *name = planner->function->target->name;
	uint64_t index = 0;

	vec_foreach(parameter, &signature->parameters) {
		*found = *parameter;
		if (!strcmp(parameter->name, argument->name))
			return true;
	}
	if (!text_starts_with(argument->name, "arg") ||
	    !text_to_number(argument->name + 3, 63, &index))
		return refuse_name(planner, signature, argument->name);
	if (index < signature->parameters.count) {
		*found = signature->parameters.items[index];
		if (!argument->size || found->has_place || found->kind == VALUE_FLOAT)
			return true;
	} else if (!argument->size && signature->source != SIGNATURE_GUESSED) {
		return error_reject(planner->error, "%s has %zu parameter%s, counted from arg0",
				    name, signature->parameters.count,
				    units_plural(signature->parameters.count));
	}
	if (signature->source != SIGNATURE_GUESSED)
		notes_add(&planner->function->notes, "%s is taken by its position alone",
			  argument->name);
	note_result_pointer(planner, signature);
	*found = (struct parameter){ .kind = VALUE_UNKNOWN, .size = sizeof(uint64_t) };
	for (uint64_t i = 0; i <= index; i++)
		argument_places_assign(&places, found);
	return true;
}

static bool resolve_argument(const struct planner *planner, const struct signature *signature,
			     const struct argument_spec *argument, bool is_go,
			     struct parameter *parameter)
{
	const char *name = planner->function->target->name;

	*parameter = (struct parameter){ 0 };
	if (!*argument->name)
		return true;
	if (!find_parameter(planner, signature, argument, is_go, parameter))
		return false;
	if (parameter->kind == VALUE_FLOAT)
		return error_reject(
			planner->error,
			"%s of %s is a floating-point number, which a probe cannot read",
			argument->name, name);
	if (!parameter->has_place || (!value_is_integer(parameter->kind) && !argument->size))
		return error_reject(
			planner->error,
			"%s of %s is no plain integer or pointer, follows one that is "
			"not, or was optimised away; write argN:i32 or the like to read "
			"the Nth argument register",
			argument->name, name);
	if (argument->size) {
		parameter->size = argument->size;
		parameter->kind = argument->is_signed ? VALUE_SIGNED : VALUE_UNSIGNED;
	} else if (parameter->kind == VALUE_UNKNOWN) {
		notes_add(&planner->function->notes,
			  "%s is read as 64 bits; if it is an int, write %s:i32", argument->name,
			  argument->name);
	}
	return true;
}

static bool is_signed(const struct parameter *parameter)
{
	return parameter->kind == VALUE_SIGNED || parameter->kind == VALUE_UNKNOWN;
}

static struct probe_operand operand_of(const struct parameter *parameter, uint32_t frame_size)
{
	struct probe_operand operand = site_operand(parameter->place, frame_size);

	operand.size =
		parameter->has_place && value_is_integer(parameter->kind) ? parameter->size : 0;
	operand.is_signed = is_signed(parameter);
	operand.text = parameter->kind == VALUE_TEXT	  ? TEXT_FOR_SURE
		       : parameter->kind == VALUE_UNKNOWN ? TEXT_MAYBE
							  : TEXT_NEVER;
	return operand;
}

/* What is read on entry. */
struct readings {
	struct parameter sum, hist, tested, arguments[PROBE_MAX_ARGUMENTS];
	uint32_t registers;
};

static uint32_t register_bit(const struct parameter *parameter)
{
	return parameter->has_place && !parameter->place.is_in_memory &&
			       parameter->place.base != NO_REGISTER
		       ? 1U << parameter->place.base
		       : 0;
}

static bool plan_readings(const struct planner *planner, const struct signature *signature,
			  bool is_go, struct readings *readings)
{
	const struct probe_spec *spec = planner->spec;

	*readings = (struct readings){ 0 };
	if (!resolve_argument(planner, signature, &spec->sum, is_go, &readings->sum) ||
	    !resolve_argument(planner, signature, &spec->hist, is_go, &readings->hist) ||
	    !resolve_argument(planner, signature, &spec->tested, is_go, &readings->tested))
		return false;
	if (spec->limit_is_negative && !is_signed(&readings->tested))
		return error_reject(
			planner->error,
			"%s is unsigned, and never negative; write %s:i%d to read it with "
			"a sign",
			spec->tested.name, spec->tested.name, 8 * readings->tested.size);
	/* Such a probe shows the arguments of its latest calls, even if no clause names one. */
	if (probe_spec_keeps_calls(spec) && signature->source != SIGNATURE_FROM_TYPES &&
	    signature->parameters.count) {
		if (signature->assumption)
			notes_add(&planner->function->notes, "%s", signature->assumption);
		note_result_pointer(planner, signature);
	}
	readings->registers = register_bit(&readings->sum) | register_bit(&readings->hist) |
			      register_bit(&readings->tested);
	for (size_t i = 0; probe_spec_keeps_calls(spec) &&
			   i < MIN(signature->parameters.count, PROBE_MAX_ARGUMENTS);
	     i++) {
		readings->arguments[i] = signature->parameters.items[i];
		readings->registers |= register_bit(&readings->arguments[i]);
	}
	planner->function->measures |= (*spec->sum.name ? MEASURE_SUM : 0) |
				       (*spec->hist.name ? MEASURE_HIST : 0) |
				       (is_signed(&readings->sum) ? MEASURE_SUM_IS_SIGNED : 0) |
				       (is_signed(&readings->hist) ? MEASURE_HIST_IS_SIGNED : 0);
	return true;
}

static void fill_entry(struct probe_site *site, const struct readings *readings)
{
	site->roles |= ROLE_ENTRY;
	site->sum = operand_of(&readings->sum, site->frame_size);
	site->hist = operand_of(&readings->hist, site->frame_size);
	site->tested = operand_of(&readings->tested, site->frame_size);
	for (size_t i = 0; i < PROBE_MAX_ARGUMENTS; i++)
		site->arguments[i] = operand_of(&readings->arguments[i], site->frame_size);
}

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

static bool plan_user_entry(const struct planner *planner, const struct function_code *codes,
			    size_t index, const struct signature *signature)
{
	const struct function_code *code = &codes[index];
	struct readings readings;

	if (!plan_readings(planner, signature, code->file->is_go, &readings))
		return false;

	struct entry_site entry = function_code_entry(code, readings.registers);
	if (!entry.operation)
		return error_reject(planner->error, NO_ENTRY_SITE, planner->function->target->name);

	struct probe_site *site =
		site_list_at(planner->sites, planner->probe, code->file, entry.operation);
	site->frame_size = entry.frame_size;
	site->roles |= code->file->is_go ? ROLE_GO : 0;
	fill_entry(site, &readings);
	link_entries(site, entry.operation->address, planner->function->target, codes, index);
	if (entry.is_late && planner->spec->is_timed)
		notes_add(&planner->function->notes, LATE_ENTRY_SITE, "it");
	if (entry.is_in_loop)
		mark_loop(planner, code);
	return !planner->spec->is_timed ||
	       site_list_add_exits(planner->sites, planner->probe, planner->scope_files, code,
				   &planner->function->notes, planner->error);
}

/* A kprobe is set by name. Older kernels take the first function, whose calls would count twice. */
static bool check_name_is_unique(const struct planner *planner, const struct target_entry *entry)
{
	vec_foreach(other, &planner->function->target->entries)
		if (other != entry && !strcmp(other->symbol, entry->symbol))
			return error_reject(planner->error, SHARED_KERNEL_NAME, entry->symbol);
	return true;
}

static bool plan_kernel_entry(const struct planner *planner, const struct target_entry *entry,
			      const struct signature *signature)
{
	struct planned_site site = {
		NULL, entry->address, entry->symbol, FIT_EMULATED, { .probe = planner->probe }
	};
	struct readings readings;

	if (!kprobe_check(planner->error) || !check_name_is_unique(planner, entry) ||
	    !plan_readings(planner, signature, false, &readings))
		return false;
	vec_push(planner->sites, site);
	fill_entry(&vec_last(planner->sites)->settings, &readings);
	site.settings.roles = ROLE_RETURN;
	if (planner->spec->is_timed)
		vec_push(planner->sites, site);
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
			  "it is inlined in places, and those calls escape the probe");
		function->is_partial = true;
	}
	if (signature->problem)
		notes_add(&function->notes, "its parameters and inlined calls are not known: %s",
			  signature->problem);
	if (entry->is_chosen_by_ifunc)
		notes_add(&function->notes, "an ifunc: other names for the same code count too");
}

static void plan_results(const struct planner *planner)
{
	struct planned_function *function = planner->function;
	struct parameter *result = &function->signature.result;

	result->place = place_in_register(RESULT_REGISTER);
	result->has_place = true;
	function->measures |= MEASURE_TIME | (value_is_integer(result->kind) ? MEASURE_RESULT : 0) |
			      (is_signed(result) ? MEASURE_RESULT_IS_SIGNED : 0);
	if (result->kind == VALUE_UNKNOWN)
		notes_add(&function->notes,
			  "its type is unknown, so results are the whole register");
	vec_foreach(site, planner->sites)
		if (site->settings.probe == planner->probe && site->settings.roles & ROLE_RETURN)
			site->settings.result = operand_of(result, 0);
}

static bool plan_function(const struct planner *planner)
{
	struct planned_function *function = planner->function;
	const struct probe_target *target = function->target;
	struct function_code *codes = xcalloc(target->entries.count, sizeof(*codes));
	bool is_planned = true;

	for (size_t i = 0; !target->module && i < target->entries.count; i++)
		codes[i] = function_code_read(target->entries.items[i].file,
					      target->entries.items[i].address);
	for (size_t i = 0; is_planned && i < target->entries.count; i++) {
		const struct target_entry *entry = &target->entries.items[i];
		struct signature signature =
			entry->file ? signature_of(entry->file, entry->address)
			: probe_spec_keeps_calls(planner->spec)
				? kernel_signature_of(target->module, entry->symbol)
				: (struct signature){ 0 };

		note_escapes(function, entry, &signature);
		if (!is_kernel_part(target, entry))
			is_planned = entry->file ? plan_user_entry(planner, codes, i, &signature)
						 : plan_kernel_entry(planner, entry, &signature);
		if (!i || signature.source > function->signature.source) {
			signature_free(&function->signature);
			function->signature = signature;
		} else {
			signature_free(&signature);
		}
	}
	if (planner->spec->is_timed)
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

bool probe_plan_make(struct probe_plan *plan, struct scope_files *scope_files,
		     const struct probe_spec *spec, text_list *choices, struct error *error)
{
	size_t left_out = 0;

	if (!probe_targets_find(&plan->targets, scope_files, spec, choices, error))
		return false;
	vec_foreach(target, &plan->targets) {
		struct planned_function function = { .target = target };
		size_t site_count = plan->sites.count;

		if (plan_function(&(struct planner){ scope_files, spec, &plan->sites,
						     (uint32_t)plan->functions.count, &function,
						     error })) {
			vec_push(&plan->functions, function);
			continue;
		}
		/* One function that does not suit need not spoil a glob. */
		plan->sites.count = site_count;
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
	vec_free(&plan->sites);
	probe_targets_free(&plan->targets);
}
