/*
 * The things that events define, by id. Images, functions, tasks and their strings never change
 * or move, so a snapshot may point at them from another thread; for tasks it shares their store.
 * All strings are sanitised.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "model/alphabet.h"

/* Deeper stacks and call paths are refused, which bounds every walk over them. */
enum {
	MAX_STACK_DEPTH = 4096,
	MAX_INLINE_DEPTH = 256, /* of the functions at one address, with the real one */
};

struct catalog_stack {
	uint32_t parent, location;
	uint16_t depth, flags;
};

struct catalog_path {
	uint32_t parent, depth;
	const struct function *function;
};

typedef VEC(const struct task *) task_vec;
typedef VEC(struct catalog_stack) catalog_stack_vec;

/* The part of a catalog that a live session replaces from time to time. */
struct generation {
	struct task_store *task_store;
	task_vec tasks;
	catalog_stack_vec stacks;
};

/* Item 0 of each table is an unused blank. */
struct catalog {
	struct arena arena;
	struct map texts;
	VEC(const struct image *) images;
	function_vec functions;
	struct map script_functions; /* those that are not inlined, by all that defines them */
	struct task_store *task_store;
	task_vec tasks;
	VEC(struct location) locations;
	u32_vec real_functions; /* by location. Apart, so that it fits in a cache */
	catalog_stack_vec stacks;
	VEC(struct catalog_path) paths;
	bool has_scripts;
	struct alphabet alphabet; /* whoever builds many snapshots keeps it up to date */
};

#define catalog_has(table, id) ((id) && (id) < (table)->count)

void catalog_init(struct catalog *catalog);
void catalog_free(struct catalog *catalog);
/* Hands over all tasks and stacks, and leaves none. */
struct generation catalog_start_generation(struct catalog *catalog);
void generation_free(struct generation *generation);
/* Any thread may release a share. */
struct task_store *task_store_share(struct task_store *store);
void task_store_release(struct task_store *store);

/* False if the event is no definition, or refers to something undefined. */
bool catalog_define(struct catalog *catalog, const struct event *event);
/* The sanitised, shared copy of `text`. */
const char *catalog_text(struct catalog *catalog, const char *text);
/* Replaces `frames` with the stack's functions, innermost first. */
void catalog_expand(const struct catalog *catalog, uint32_t stack, bool with_inlined,
		    function_vec *frames);
/* The same with inlined functions, but for the line of each. */
void catalog_expand_lines(const struct catalog *catalog, uint32_t stack, u32_vec *lines);
/* Where one of a location's functions is; 0 unless function_has_lines(). */
uint32_t catalog_line(const struct catalog *catalog, const struct location *location, size_t index);

/* A stack's innermost frame. */
static inline const struct location *catalog_frame(const struct catalog *catalog, uint32_t stack)
{
	return &catalog->locations.items[catalog->stacks.items[stack].location];
}

/* The id of the real function in a stack's innermost frame. */
static inline uint32_t catalog_leaf(const struct catalog *catalog, uint32_t stack)
{
	return catalog->real_functions.items[catalog->stacks.items[stack].location];
}
