#include "resolve/runtime/runtimes.h"

extern const struct runtime_ops perf_map_runtime;

/* The first to take a frame has it. */
static const struct runtime_ops *const table[] = {
	&perf_map_runtime,
};

struct process_runtimes {
	unsigned references;
	void *states[ARRAY_SIZE(table)];
};

static void add_state(process_runtimes_vec *all, struct process_runtimes **own, size_t runtime,
		      void *state)
{
	if (!state)
		return;
	if (!*own) {
		*own = runtimes_share(NEW(struct process_runtimes));
		vec_push(all, *own);
	}
	(*own)->states[runtime] = state;
}

void runtimes_attach(process_runtimes_vec *all, struct process_runtimes **own,
		     const struct resolve_context *context, const struct seen_code *code)
{
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		if (!*own || !(*own)->states[i])
			add_state(all, own, i, table[i]->attach(context, code));
}

struct process_runtimes *runtimes_fork(process_runtimes_vec *all,
				       const struct process_runtimes *parent,
				       const struct seen_code *child)
{
	struct process_runtimes *own = NULL;

	for (size_t i = 0; parent && i < ARRAY_SIZE(table); i++)
		if (parent->states[i] && table[i]->fork)
			add_state(all, &own, i, table[i]->fork(parent->states[i], child));
	return own;
}

struct process_runtimes *runtimes_share(struct process_runtimes *own)
{
	if (own)
		own->references++;
	return own;
}

void runtimes_unshare(struct process_runtimes *own)
{
	if (own)
		own->references--;
}

uint32_t runtimes_locate(const struct process_runtimes *own, struct raw_frame frame)
{
	uint32_t location = 0;

	for (size_t i = 0; own && !location && i < ARRAY_SIZE(table); i++)
		if (own->states[i])
			location = table[i]->locate(own->states[i], frame);
	return location;
}

static void release(struct process_runtimes *own)
{
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		if (own->states[i])
			table[i]->release(own->states[i]);
	free(own);
}

void runtimes_update(process_runtimes_vec *all)
{
	size_t kept = 0;

	vec_foreach(each, all) {
		struct process_runtimes *own = *each;
		bool is_needed = own->references;

		for (size_t i = 0; i < ARRAY_SIZE(table); i++)
			is_needed |= own->states[i] &&
				     table[i]->update(own->states[i], !own->references);
		if (is_needed)
			all->items[kept++] = own;
		else
			release(own);
	}
	all->count = kept;
}

void runtimes_free(process_runtimes_vec *all)
{
	vec_foreach(own, all)
		release(*own);
	vec_free(all);
}
