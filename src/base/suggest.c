#include "base/suggest.h"

#include "base/text.h"

enum {
	LONGEST_COMPARED = 100
};

static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	size_t rows[3][LONGEST_COMPARED + 1] = { 0 };

	for (size_t j = 0; j <= b_length; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= a_length; i++) {
		size_t *row = rows[i % 3];
		const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];

		row[0] = i;
		for (size_t j = 1; j <= b_length; j++) {
			row[j] = MIN(above[j - 1] + (a[i - 1] != b[j - 1]),
				     MIN(above[j], row[j - 1]) + 1);
			/* Two swapped letters are one slip. */
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				row[j] = MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

/* Typing slips rank first, then longer names that contain the wanted one. */
static size_t distance_to(const char *wanted, const char *candidate)
{
	/* A parameter list counts only if the user typed one. */
	size_t length = strchr(wanted, '(') ? strlen(candidate) : strcspn(candidate, "(");
	size_t wanted_length = strlen(wanted);
	size_t tolerated = MIN(1 + wanted_length / 6, 3);

	if (MAX(length, wanted_length) > LONGEST_COMPARED)
		return SIZE_MAX;
	if (MAX(length, wanted_length) - MIN(length, wanted_length) <= tolerated) {
		size_t distance = edit_distance(wanted, wanted_length, candidate, length);

		if (distance <= tolerated)
			return distance;
	}
	return wanted_length >= 3 && strcasestr(candidate, wanted) ? length + tolerated : SIZE_MAX;
}

void suggest_consider(struct suggestions *suggestions, const char *candidate)
{
	size_t distance = distance_to(suggestions->wanted, candidate), place = 0;

	if (distance == SIZE_MAX)
		return;
	for (; place < suggestions->count && suggestions->best[place].distance <= distance; place++)
		if (!strcmp(suggestions->best[place].name, candidate))
			return;
	if (place == SUGGESTION_COUNT)
		return;
	suggestions->count = MIN(suggestions->count + 1, SUGGESTION_COUNT);
	for (size_t i = suggestions->count - 1; i > place; i--)
		suggestions->best[i] = suggestions->best[i - 1];
	text_copy(suggestions->best[place].name, candidate);
	suggestions->best[place].distance = distance;
}

const char *suggest_phrase(struct suggestions *suggestions)
{
	text_list names = { 0 };

	for (size_t i = 0; i < suggestions->count; i++)
		text_list_add(&names, suggestions->best[i].name);

	char *all = text_list_phrase(&names, " or ");
	snprintf(suggestions->phrase, sizeof(suggestions->phrase), "; did you mean %s?", all);
	free(all);
	return suggestions->count ? suggestions->phrase : "";
}

bool suggest_among(text_list *names, const char *name, struct error *error)
{
	bool is_known = text_list_has(names, name);
	char *all = text_list_phrase(names, " and ");

	if (!is_known)
		error_format(error, true, "'%s' is not one of %s", name, all);
	free(all);
	return is_known;
}
