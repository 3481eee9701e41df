#include "sources/probes/trampolines.h"

#include "bpf_host/uprobe_link.h"
#include "sources/probes/kernel_signature.h"

enum {
	MOST_FUNCTIONS = 4 /* of a glob */
};

/* A trampoline calls these itself, or would be kept for ever by a call that never returns. */
static bool is_unsafe(const char *function)
{
	static const char *const parts[] = {
		"bpf_", "rcu_",	 "migrate_",  "preempt_count", "smp_processor_id",
		"exit", "_dead", "get_signal"
	};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (strstr(function, parts[i]))
			return true;
	return false;
}

/* A trampoline has the argument registers in a row. Fails for anything else. */
static bool move_operand(struct probe_operand *operand, size_t argument_count)
{
	const uint8_t *registers = operation_argument_registers(false);

	for (size_t i = 0; operand->size && !operand->is_in_memory && i < argument_count; i++) {
		if (registers[i] == NO_REGISTER)
			break;
		if (operation_register_offset(registers[i]) == operand->base) {
			operand->base = (uint8_t)(i * sizeof(uint64_t));
			return true;
		}
	}
	return !operand->size;
}

static bool move_operands(struct probe_site *site, const struct signature *signature)
{
	size_t count = signature->parameters.count;
	bool are_moved =
		move_operand(&site->sum.start, count) && move_operand(&site->hist.start, count) &&
		move_operand(&site->tested.start, count) && move_operand(&site->by.start, count);

	for (size_t i = 0; i < PROBE_MAX_ARGUMENTS; i++)
		are_moved = are_moved && move_operand(&site->arguments[i], count);
	/* The result follows the arguments, of which each must then take one place. */
	vec_foreach(parameter, &signature->parameters)
		are_moved &= !site->result.size || value_is_integer(parameter->kind);
	site->result.base = (uint8_t)(count * sizeof(uint64_t));
	return are_moved;
}

/* All or none, since an exit finds its entry by a place on the stack that differs between the two.
 */
static bool convert(struct planned_site *first, size_t count, const struct signature *signature,
		    const struct bpf_loader *loader)
{
	struct planned_site *sites = xmemdup(first, count * sizeof(*first));
	bool works = !is_unsafe(first->kernel_function);

	for (size_t i = 0; works && i < count; i++)
		works = move_operands(&sites[i].settings, signature) &&
			(sites[i].trampoline =
				 bpf_loader_trampoline(loader, sites[i].kernel_function,
						       sites[i].settings.roles & ROLE_RETURN));
	if (works)
		memcpy(first, sites, count * sizeof(*first));
	for (size_t i = 0; !works && i < count; i++)
		bpf_trampoline_free(sites[i].trampoline);
	free(sites);
	return works;
}

bool trampolines_plan(struct probe_plan *plan, const struct bpf_loader *loader)
{
	site_list *sites = &plan->sites[SIDE_KERNEL];
	/* A kernel without this frees a trampoline while a call may still be asleep in it. */
	bool are_usable = plan->functions.count <= MOST_FUNCTIONS &&
			  (!loader->is_legacy || kernel_has_structure("bpf_tramp_image"));
	bool has_kprobes = false, can_have_kprobes = kprobe_check(&(struct error){ 0 });

	for (size_t i = 0, count; i < sites->count; i += count) {
		struct planned_site *site = &sites->items[i];
		struct planned_function *function = &plan->functions.items[site->settings.probe];
		bool is_entry = site->settings.roles & ROLE_ENTRY;

		count = i + 1 < sites->count && site[1].settings.roles & ROLE_RETURN ? 2 : 1;
		/*
		 * While a trampoline's program is preempted, the kernel skips it for all other
		 * calls on that CPU. Kprobes miss no entry, so they serve where no return is waited
		 * for.
		 */
		bool is_wanted = count > 1 || !can_have_kprobes;

		/* A function with clones has several addresses, and BTF describes no clone. */
		if (!are_usable || !is_wanted ||
		    (is_entry && function->target->entries.count > 1) ||
		    !convert(site, count, &function->signature, loader))
			has_kprobes = true;
		else if (is_entry)
			function->trampoline_of = site->address;
	}
	return has_kprobes;
}
