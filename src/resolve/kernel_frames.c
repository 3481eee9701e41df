#include "resolve/kernel_frames.h"

/* The frames from a tracepoint's dispatcher up to the program that took the stack. */
static size_t count_tracing_frames(struct kernel_names *kernel, struct numbers frames)
{
	enum {
		MOST_TRACING_FRAMES = 6
	};
	static const char *const prefixes[] = { "bpf_trace_run", "__bpf_trace_", "__traceiter_",
						"perf_trace_" };
	size_t count = 0;

	for (size_t i = 0; i + 1 < frames.count && i < MOST_TRACING_FRAMES; i++) {
		const char *module,
			*name = kernel_names_lookup(kernel, frames.items[i] - (i > 0), &module);

		for (size_t j = 0; name && j < ARRAY_SIZE(prefixes); j++)
			if (text_starts_with(name, prefixes[j]))
				count = i + 1;
	}
	return count;
}

/* A precise ip in another function than the interrupt's would get that one's callers. */
static uint64_t innermost_kernel_frame(struct kernel_names *kernel,
				       const struct sample_record *sample)
{
	uint64_t interrupted = sample->kernel_frames.items[0], precise = sample->precise_kernel_ip;
	const char *module, *name = precise ? kernel_names_lookup(kernel, precise, &module) : NULL;

	return name && name == kernel_names_lookup(kernel, interrupted, &module) ? precise
										 : interrupted;
}

u32_vec kernel_frames_locate(struct kernel_names *kernel, const struct sample_record *sample,
			     bool trims_tracepoints)
{
	struct numbers frames = sample->kernel_frames;
	size_t first = trims_tracepoints || sample->counted.is_in_tracepoint
			       ? count_tracing_frames(kernel, frames)
			       : 0;
	bool is_exact = !first;
	u32_vec locations = { 0 };

	if (frames.count)
		vec_reserve(&locations, frames.count);
	if (sample->is_in_guest)
		vec_push(&locations,
			 inlines_nameless_site(
				 kernel->context, &kernel->guest_location, "[guest]",
				 "the code of a virtual machine that this thread runs; to "
				 "see its functions, run functop inside it"));
	for (size_t i = first; i < frames.count; i++)
		map_prefetch(&kernel->locations, frames.items[i] - (i > 0));
	for (size_t i = first; i < frames.count; i++) {
		/* A return address lies past its call. */
		uint64_t address =
			i ? frames.items[i] - !is_exact : innermost_kernel_frame(kernel, sample);

		vec_push(&locations, kernel_names_location(kernel, address, &is_exact));
	}
	return locations;
}
