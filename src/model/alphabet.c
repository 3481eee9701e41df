#include "model/alphabet.h"

static const char *name_of(const function_vec *functions, uint32_t id)
{
	return functions->items[id]->name;
}

static int compare_names(const void *left, const void *right, void *functions)
{
	return strcmp(name_of(functions, *(const uint32_t *)left),
		      name_of(functions, *(const uint32_t *)right));
}

/* How many of the first `count` come before the name. */
static size_t count_before(const struct alphabet *alphabet, const function_vec *functions,
			   size_t count, const char *name)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = (low + count) / 2;

		if (strcmp(name_of(functions, alphabet->ids.items[middle]), name) < 0)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

/* Sorted names go in from the last, so that no id moves twice. */
static void merge(struct alphabet *alphabet, const function_vec *functions, u32_vec added)
{
	size_t unmoved = alphabet->ids.count;

	vec_extend(&alphabet->ids, unmoved + added.count);
	for (uint32_t *ids = alphabet->ids.items; added.count; added.count--) {
		uint32_t id = *vec_last(&added);
		size_t place = count_before(alphabet, functions, unmoved, name_of(functions, id));

		memmove(ids + place + added.count, ids + place, (unmoved - place) * sizeof(*ids));
		ids[place + added.count - 1] = id;
		unmoved = place;
	}
}

static void number_places(struct alphabet *alphabet, const function_vec *functions)
{
	uint32_t *places, place = 0, previous = 0, previous_was = 0;

	vec_extend(&alphabet->places, functions->count);
	places = alphabet->places.items;
	vec_foreach(id, &alphabet->ids) {
		uint32_t was = places[*id];
		/* Old neighbours are told apart by their old places, which spares a cache miss. */
		bool is_namesake =
			was && previous_was
				? was == previous_was
				: previous && !compare_names(&previous, id, (void *)functions);

		places[*id] = place += !is_namesake;
		previous = *id;
		previous_was = was;
	}
}

void alphabet_update(struct alphabet *alphabet, const function_vec *functions)
{
	u32_vec added = { 0 };

	for (size_t id = alphabet->ids.count + 1; id < functions->count; id++)
		vec_push(&added, (uint32_t)id);
	if (!added.count)
		return;
	qsort_r(added.items, added.count, vec_item_size(&added), compare_names, (void *)functions);
	merge(alphabet, functions, added);
	number_places(alphabet, functions);
	vec_free(&added);
}

void alphabet_free(struct alphabet *alphabet)
{
	vec_free(&alphabet->ids);
	vec_free(&alphabet->places);
}
