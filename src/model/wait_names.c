#include "model/wait_names.h"

#include "model/thread_states.h"
#include "model/wait_frames.h"
#include "model/wait_reasons.h"

enum {
	MOST_KNOWN = 1 << 16
};

const struct named_wait *wait_names_find(struct wait_names *names, const struct catalog *catalog,
					 uint32_t stack)
{
	enum thread_state state =
		thread_state_of(catalog->functions.items[catalog_leaf(catalog, stack)]);
	uint64_t hash = 0;

	if (state == THREAD_RUNNING)
		return NULL;
	catalog_expand(catalog, stack, true, &names->frames);
	vec_foreach(frame, &names->frames)
		hash = hash_mix(hash, (*frame)->id);

	struct map_entry *entry = map_insert(&names->known, hash);
	if (entry->pointer)
		return entry->pointer;

	struct stack_figures figures = { names->frames.items, .count = names->frames.count };
	wait_reasons_read(&figures, false);

	struct named_wait wait = { wait_frame_of(&figures), figures.place,
				   state == THREAD_ASLEEP && wait_reason_is_idle(figures.reason) };
	return entry->pointer = xmemdup(&wait, sizeof(wait));
}

void wait_names_trim(struct wait_names *names)
{
	if (names->known.count > MOST_KNOWN)
		map_free_pointers(&names->known);
}

void wait_names_free(struct wait_names *names)
{
	map_free_pointers(&names->known);
	vec_free(&names->frames);
}
