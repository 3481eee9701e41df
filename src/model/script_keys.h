/*
 * Matches the functions of scripts between two profiles. Two releases lie in two folders, and their
 * lines have moved, so a key has no more of the path and the line than it takes to be unambiguous.
 */
#pragma once

#include "model/catalog.h"

/* A zeroed one is empty. */
struct script_keys {
	struct map in_several_files, on_several_lines; /* keys that are so within one profile */
};

/* For each profile, before any key is asked for. */
void script_keys_note(struct script_keys *keys, const struct catalog *catalog);
uint64_t script_keys_find(const struct script_keys *keys, const struct function *function);
void script_keys_free(struct script_keys *keys);
