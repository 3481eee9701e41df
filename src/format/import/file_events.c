#include "format/import/file_events.h"

#include "base/units.h"
#include "model/event_name.h"

enum {
	MOST_LISTED = 12
};

/* Each kind of core has a unit of counters, and perf opens an event on all of them. */
static bool names_kind_of_core(const char *name)
{
	static const char *const units[] = { "cpu_core/", "cpu_atom/", "cpu_lowpower/", "armv7_",
					     "armv8_",	  "armv9_",    "apple_" };

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (text_starts_with(name, units[i]))
			return strchr(name, '/') != strrchr(name, '/');
	return false;
}

/* cpu_core/cycles/P is cycles:P. */
static char *common_name(const char *name)
{
	if (!names_kind_of_core(name))
		return text_sanitize(name);

	const char *event = strchr(name, '/') + 1, *modifiers = strrchr(name, '/') + 1;
	return text_format_sanitized("%.*s%s%s", (int)(modifiers - 1 - event), event,
				     *modifiers ? ":" : "", modifiers);
}

/* 2 for the very name, and 1 if it has modifiers or terms as well. */
static int match(const struct file_events *events, const char *name)
{
	char *wanted = common_name(events->wanted);
	size_t length = strlen(wanted);
	int result = !strcmp(name, wanted)
			     ? 2
			     : text_starts_with(name, wanted) &&
				       (length == event_name_length(name) || name[length] == '/');

	free(wanted);
	return result;
}

static bool is_better_choice(const struct file_events *events, const char *name)
{
	const struct file_event *shown = file_events_shown(events);

	if (!events->wanted)
		return !shown;
	return (!shown || !shown->samples) &&
	       match(events, name) > (shown ? match(events, shown->name) : 0);
}

size_t file_events_add(struct file_events *events, const char *name)
{
	uint64_t key = hash_text(0, name);
	size_t number = map_value(&events->known, key);

	if (number || events->known.count >= MOST_FILE_EVENTS)
		return number;

	char *common = common_name(name);
	while (number < events->all.count && strcmp(events->all.items[number].name, common) != 0)
		number++;
	if (number++ == events->all.count) {
		if (is_better_choice(events, common))
			events->shown = number;
		vec_push(&events->all, { .name = xstrdup(common) });
	}
	free(common);
	return map_insert(&events->known, key)->value = number;
}

bool file_events_count(struct file_events *events, size_t number)
{
	if (!number)
		return false;
	events->all.items[number - 1].samples++;
	return number == events->shown;
}

text_list file_events_names(const struct file_events *events)
{
	text_list names = { 0 };

	vec_foreach(event, &events->all)
		if (event->samples)
			text_list_add(&names, event->name);
	return names;
}

/* Frees them. */
static char *list_some(text_list *names)
{
	size_t more = names->count > MOST_LISTED + 1 ? names->count - MOST_LISTED : 0;

	for (size_t i = 0; i < more; i++)
		free(names->items[--names->count]);
	if (more)
		vec_push(names, xasprintf("%zu more", more));
	return text_list_phrase(names, " and ");
}

bool file_events_check(const struct file_events *events, const char *file, struct error *error)
{
	const struct file_event *shown = file_events_shown(events);
	text_list names = file_events_names(events);
	bool is_usable = !names.count || (shown && shown->samples);
	char *list = list_some(&names);

	if (!is_usable && !*list)
		error_format(error, true, "%s does not name its events, so -e cannot choose one",
			     file);
	else if (!is_usable && !shown)
		error_format(error, true, "%s has no event '%s'; it has %s", file, events->wanted,
			     list);
	else if (!is_usable)
		error_format(error, false, "%s has no samples of %s; choose with -e among %s", file,
			     shown->name, list);
	free(list);
	return is_usable;
}

char *file_events_note(const struct file_events *events, const char *file)
{
	const struct file_event *shown = file_events_shown(events);
	text_list others = { 0 };

	if (events->all.count < 2 || !shown)
		return NULL;
	vec_foreach(event, &events->all)
		if (event != shown)
			vec_push(&others,
				 xasprintf("%s%s",
					   *event->name ? event->name : "one without a name",
					   event->samples ? "" : " (empty)"));

	char *list = list_some(&others);
	char *note =
		xasprintf("%s: %s is shown. The file also has %s; choose with -e, or with M on "
			  "the screen",
			  file, *shown->name ? shown->name : "an event without a name", list);
	free(list);
	return note;
}

void file_events_free(struct file_events *events)
{
	vec_foreach(event, &events->all)
		free(event->name);
	vec_free(&events->all);
	map_free(&events->known);
}
