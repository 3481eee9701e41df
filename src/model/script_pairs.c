#include "model/script_pairs.h"

#include "base/text.h"

#define ANONYMOUS "(anonymous"

enum {
	MOST_FOLDERS = 16
};

struct member {
	const struct function *function;
	uint64_t family; /* the same for its namesakes in its file, in both profiles */
	uint64_t key;	 /* by the rule that is being tried; 0 keeps it out */
	const struct function *partner;
};

typedef VEC(struct member) member_vec;

/* Each pairs some of those that are left. */
enum rule {
	ALONE_OF_ITS_NAME,
	MOVED_AS_THE_ONE_ABOVE,
	MOVED_AS_THE_ONE_BELOW,
	SAME_LENGTH,
	SAME_LINE,
	SAME_ORDER,
	RULE_COUNT
};

bool script_function_is_anonymous(const struct function *function)
{
	return text_starts_with(function->name, ANONYMOUS);
}

/* Of the name, and the end of the path with so many folders. */
static uint64_t family_of(const struct function *function, unsigned folders)
{
	const char *path = function->image->path, *tail = strchr(path, '\0');
	const char *name = script_function_is_anonymous(function) ? ANONYMOUS : function->name;

	while (tail > path && (tail[-1] != '/' || folders--))
		tail--;
	return hash_text(hash_text(0, name), tail);
}

/* It also notes the families that would be in several of the profile's files. */
static member_vec list_members(const struct catalog *catalog, struct map *in_several_files)
{
	member_vec members = { 0 };
	struct map images = { 0 };

	vec_foreach(function, &catalog->functions) {
		if (!function_is_in_script(*function) || (*function)->original)
			continue;
		vec_push(&members, { .function = *function });
		for (unsigned folders = 0; folders <= MOST_FOLDERS; folders++) {
			uint64_t family = family_of(*function, folders);
			struct map_entry *first = map_insert(&images, family);

			first->value = first->value ?: (*function)->image_id;
			if (first->value != (*function)->image_id)
				map_insert(in_several_files, family);
		}
	}
	map_free(&images);
	return members;
}

static void find_families(member_vec *members, const struct map *in_several_files)
{
	vec_foreach(member, members) {
		unsigned folders = 0;

		do
			member->family = family_of(member->function, folders);
		while (folders++ < MOST_FOLDERS && map_find(in_several_files, member->family));
	}
}

static int compare_places(const void *left, const void *right)
{
	const struct function *a = ((const struct member *)left)->function,
			      *b = ((const struct member *)right)->function;

	if (a->image_id != b->image_id)
		return COMPARE(a->image_id, b->image_id);
	return COMPARE(a->first_line, b->first_line) ?: COMPARE(a->address, b->address);
}

static int compare_keys(const void *left, const void *right)
{
	const struct member *a = left, *b = right;

	return COMPARE(a->key, b->key) ?: compare_places(a, b);
}

static uint64_t key_by(enum rule rule, const struct member *member)
{
	const struct function *function = member->function;

	if (rule == ALONE_OF_ITS_NAME || rule == SAME_ORDER)
		return script_function_is_anonymous(function) ? 0 : member->family;
	return hash_mix(member->family, rule == SAME_LENGTH
						? function->last_line - function->first_line
						: function->first_line);
}

/* Each is expected on the line that it would have, had it moved as its nearest paired neighbour. */
static void expect_moves(member_vec *members, bool is_from_above)
{
	const struct member *paired = NULL;

	vec_sort(members, compare_places);
	for (size_t i = 0; i < members->count; i++) {
		struct member *member = &members->items[is_from_above ? i : members->count - 1 - i];

		member->key = 0;
		if (member->partner)
			paired = member;
		else if (paired && paired->function->image == member->function->image)
			member->key =
				hash_mix(member->family, member->function->first_line +
								 paired->partner->first_line -
								 paired->function->first_line);
	}
}

static size_t count_with_key(const member_vec *members, size_t first, uint64_t key)
{
	size_t end = first;

	while (end < members->count && members->items[end].key == key)
		end++;
	return end - first;
}

/* Those of one key pair up in their order, if each profile has as many. */
static void apply(enum rule rule, member_vec *old, member_vec *new)
{
	vec_foreach(member, old)
		member->key = member->partner ? 0 : key_by(rule, member);
	vec_foreach(member, new)
		member->key = member->partner ? 0 : key_by(rule, member);
	if (rule == MOVED_AS_THE_ONE_ABOVE || rule == MOVED_AS_THE_ONE_BELOW)
		expect_moves(old, rule == MOVED_AS_THE_ONE_ABOVE);
	vec_sort(old, compare_keys);
	vec_sort(new, compare_keys);
	for (size_t i = 0, j = 0; i < old->count && j < new->count;) {
		uint64_t key = MIN(old->items[i].key, new->items[j].key);
		size_t olds = count_with_key(old, i, key), news = count_with_key(new, j, key);
		bool match = key && olds == news && (rule != ALONE_OF_ITS_NAME || olds == 1);

		for (size_t k = 0; match && k < olds; k++) {
			old->items[i + k].partner = new->items[j + k].function;
			new->items[j + k].partner = old->items[i + k].function;
		}
		i += olds;
		j += news;
	}
}

struct map script_pairs_find(const struct catalog *before, const struct catalog *after)
{
	struct map in_several_files = { 0 }, pairs = { 0 };
	member_vec old = list_members(before, &in_several_files),
		   new = list_members(after, &in_several_files);

	find_families(&old, &in_several_files);
	find_families(&new, &in_several_files);
	for (enum rule rule = 0; rule < RULE_COUNT; rule++)
		apply(rule, &old, &new);
	vec_foreach(member, &old)
		if (member->partner)
			map_insert(&pairs, member->function->id)->pointer = (void *)member->partner;
	vec_free(&old);
	vec_free(&new);
	map_free(&in_several_files);
	return pairs;
}
