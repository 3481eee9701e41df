#include "resolve/announced_code.h"

static void drop(struct announced_code *all, size_t index, struct code_listener listener)
{
	struct announcement *old = &all->by_start.items[index];

	listener.forget(listener.context, old->start, old->end);
	free(old->name);
	vec_erase(&all->by_start, index, 1);
}

void announced_code_apply(struct announced_code *all, const struct bpf_code *code, uint64_t serial,
			  struct code_listener listener)
{
	size_t place = vec_count_up_to(&all->by_start, start, code->end - 1);

	while (place && all->by_start.items[place - 1].end > code->start) {
		if (code->is_gone)
			all->by_start.items[--place].is_expiring = true;
		else
			drop(all, --place, listener);
	}
	if (code->is_gone)
		return;
	listener.forget(listener.context, code->start, code->end);
	vec_insert(&all->by_start, place,
		   (struct announcement){ code->start, code->end, xstrdup(code->name), serial,
					  false });
}

const struct announcement *announced_code_find(const struct announced_code *all, uint64_t address)
{
	size_t place = vec_count_up_to(&all->by_start, start, address);

	return place && address < all->by_start.items[place - 1].end
		       ? &all->by_start.items[place - 1]
		       : NULL;
}

void announced_code_expire_before(struct announced_code *all, uint64_t serial)
{
	vec_foreach(each, &all->by_start)
		each->is_expiring |= each->serial < serial;
}

void announced_code_drop_expiring(struct announced_code *all, struct code_listener listener)
{
	for (size_t i = all->by_start.count; i--;)
		if (all->by_start.items[i].is_expiring)
			drop(all, i, listener);
}

void announced_code_free(struct announced_code *all)
{
	vec_foreach(each, &all->by_start)
		free(each->name);
	vec_free(&all->by_start);
}
