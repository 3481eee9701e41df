#include "ui/actions.h"

#include "base/alloc.h"

#define K(...)                                                                                     \
	{                                                                                          \
		__VA_ARGS__                                                                        \
	}
#define HEADING(title) { .group = (title), .action = ACTION_NONE },
#define ENTRY(name, ...) { NULL, ACTION_##name, __VA_ARGS__ },

const struct action_entry action_entries[] = { ACTIONS(HEADING, ENTRY) };
const size_t action_entry_count = ARRAY_SIZE(action_entries);

long action_rows(enum action action, int page)
{
	const int rows[ACTION_NONE + 1] = {
		[ACTION_UP] = -1,  [ACTION_PAGE_UP] = -page,  [ACTION_FIRST] = -INT_MAX,
		[ACTION_DOWN] = 1, [ACTION_PAGE_DOWN] = page, [ACTION_LAST] = INT_MAX
	};

	return rows[action];
}

enum action action_for_key(int key)
{
	for (size_t i = 0; i < action_entry_count; i++)
		for (const int *bound = action_entries[i].keys; *bound; bound++)
			if (*bound == key)
				return action_entries[i].action;
	return ACTION_NONE;
}

const struct action_entry *action_entry(enum action action)
{
	const struct action_entry *entry = action_entries;

	while (entry->action != action)
		entry++;
	return entry;
}
