#include "format/import/perf_data/perf_stack.h"

#include <elf.h>

/* Newer than the headers that functop may be built with. A number follows that is no address. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

enum {
	/* The kernel's default. */
	USUAL_LONGEST_CHAIN = 127,
	/* Of each part. Together they stay well within what a profile holds. */
	MOST_CHAIN_FRAMES = 1024,
};

struct chains {
	uint64_t kernel[MOST_CHAIN_FRAMES], user[MOST_CHAIN_FRAMES];
	size_t kernel_count, user_count;
	bool is_cut;
};

static void add_frame(uint64_t *frames, size_t *count, uint64_t address, bool *is_cut)
{
	if (*count < MOST_CHAIN_FRAMES)
		frames[(*count)++] = address;
	else
		*is_cut = true;
}

static void split_chain(struct chains *chains, struct cursor chain, uint64_t context,
			const struct perf_event_attr *attr)
{
	while (cursor_left(&chain)) {
		uint64_t address = cursor_u64(&chain);

		if (address >= (uint64_t)PERF_CONTEXT_MAX)
			context = address;
		else if (context == (uint64_t)PERF_CONTEXT_USER)
			add_frame(chains->user, &chains->user_count, address, &chains->is_cut);
		else if (context == (uint64_t)PERF_CONTEXT_KERNEL && address)
			add_frame(chains->kernel, &chains->kernel_count, address, &chains->is_cut);
	}
	/* The outermost frame of some programs returns to 0. */
	while (chains->user_count > 1 && !chains->user[chains->user_count - 1])
		chains->user_count--;
	chains->is_cut |= context == CONTEXT_USER_DEFERRED ||
			  chains->kernel_count + chains->user_count >=
				  (attr->sample_max_stack ?: USUAL_LONGEST_CHAIN);
}

/* With --call-graph lbr the processor has noted each call that is still open. */
static void take_branches(struct chains *chains, struct cursor branches)
{
	chains->user_count = MIN(chains->user_count, 1);
	while (chains->user_count && cursor_left(&branches)) {
		struct cursor branch = cursor_part(&branches, sizeof(struct perf_branch_entry));

		/* As a return address would, it lies past the start of the call. */
		add_frame(chains->user, &chains->user_count, cursor_u64(&branch) + 1,
			  &chains->is_cut);
	}
}

static void read_chains(struct chains *chains, const struct perf_sample *sample, uint16_t mode,
			const struct perf_event_attr *attr)
{
	bool is_in_kernel = mode == PERF_RECORD_MISC_KERNEL || mode == PERF_RECORD_MISC_HYPERVISOR;
	bool is_in_guest =
		mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;

	chains->kernel_count = chains->user_count = 0;
	chains->is_cut = false;
	split_chain(chains, sample->chain,
		    (uint64_t)(is_in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER), attr);
	if (!is_in_kernel)
		chains->kernel_count = 0;
	/* A precise sample is from just before the interrupt that took the chain. */
	if (!is_in_guest && (attr->sample_type & PERF_SAMPLE_IP || !cursor_left(&sample->chain))) {
		size_t *count = is_in_kernel ? &chains->kernel_count : &chains->user_count;

		(is_in_kernel ? chains->kernel : chains->user)[0] = sample->ip;
		*count = MAX(*count, 1);
	}
	if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK &&
	    cursor_left(&sample->branches))
		take_branches(chains, sample->branches);
}

const struct processor *perf_stack_processor(const struct perf_sample *sample,
					     const char *architecture)
{
	return sample->registers.is_big_endian
		       ? NULL
		       : processor_named(architecture, sample->abi == PERF_SAMPLE_REGS_ABI_32);
}

/* Has no processor unless the sample has a copy that can be unwound. */
static struct other_stack read_copy(const struct perf_sample *sample, uint16_t mode,
				    const struct perf_event_attr *attr, const char *architecture)
{
	const struct processor *processor = perf_stack_processor(sample, architecture);

	if (!processor || !sample->abi || !(attr->sample_type & PERF_SAMPLE_STACK_USER))
		return (struct other_stack){ 0 };

	struct other_stack copy = processor_stack(processor, attr->sample_regs_user,
						  sample->registers, sample->stack);
	if (!(copy.known >> processor->ip & copy.known >> processor->sp & 1))
		return (struct other_stack){ 0 };
	if (mode == PERF_RECORD_MISC_USER && attr->sample_type & PERF_SAMPLE_IP)
		copy.registers[processor->ip] = sample->ip;
	return copy;
}

/* Copies the bytes to `*room`, and moves that on. */
static void *keep(uint8_t **room, const void *bytes, size_t size)
{
	void *place = *room;

	*room += size;
	return size ? memcpy(place, bytes, size) : place;
}

struct record *perf_stack_record(const struct perf_sample *sample, uint16_t misc,
				 const struct perf_event_attr *attr, const char *architecture)
{
	uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct other_stack copy = read_copy(sample, mode, attr, architecture);
	bool is_native = copy.processor && copy.processor->machine == ARCH_ELF_MACHINE;
	struct chains chains;

	read_chains(&chains, sample, mode, attr);
	if (copy.processor) {
		chains.user[0] = copy.registers[copy.processor->ip];
		chains.user_count = 1;
	}
	/* A return address lies past its call. On ARM it may have the bit of Thumb code too. */
	for (size_t i = 1; i < chains.user_count; i++)
		chains.user[i] = chains.user[i] - 1 -
				 (text_starts_with(architecture, "arm") & chains.user[i]);

	size_t kernel_size = chains.kernel_count * sizeof(uint64_t),
	       user_size = chains.user_count * sizeof(uint64_t),
	       other_size = copy.processor && !is_native ? sizeof(copy) : 0,
	       stack_size = cursor_left(&copy.bytes);
	struct record *record = record_create(
		&(struct record){ RECORD_SAMPLE, sample->time, sample->pid, .tid = sample->tid },
		kernel_size + user_size + other_size + stack_size);
	uint8_t *room = (uint8_t *)record->payload;
	struct sample_record *made = &record->sample;

	*made = (struct sample_record){
		.cpu = sample->cpu,
		.is_precise = attr->precise_ip,
		.is_in_guest = mode == PERF_RECORD_MISC_GUEST_KERNEL ||
			       mode == PERF_RECORD_MISC_GUEST_USER,
		.user_part = is_native				  ? USER_NATIVE
			     : copy.processor			  ? USER_OTHER
			     : chains.user_count || chains.is_cut ? USER_CHAIN
								  : USER_NONE,
		/* A copy that cannot be unwound has left only the ip. */
		.filled_the_copy = copy.processor ? sample->filled_the_copy
						  : chains.is_cut || cursor_left(&sample->stack),
	};
	made->kernel_frames =
		(struct numbers){ keep(&room, chains.kernel, kernel_size), chains.kernel_count };
	made->user_frames =
		(struct numbers){ keep(&room, chains.user, user_size), chains.user_count };
	copy.bytes = cursor_over(memmove(room + other_size, copy.bytes.at ?: room, stack_size),
				 stack_size);
	made->other = keep(&room, &copy, other_size);
	if (is_native) {
		memcpy(made->user.registers, copy.registers, sizeof(made->user.registers));
		made->user.bytes = copy.bytes.at;
		made->user.size = stack_size;
	}
	return record;
}
