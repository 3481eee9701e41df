#include "present/task_words.h"

#include "base/text.h"

const char *task_words_command(const struct task *task)
{
	return *task->command ? task->command : task->process_comm;
}

/* systemd writes a hyphen inside a name as \x2d. */
static char *unescaped(const char *prefix, const char *name, size_t length)
{
	text_buffer text = { 0 };

	text_append(&text, "%s", prefix);
	for (size_t i = 0; i < length; i++) {
		bool is_hyphen = text_starts_with(name + i, "\\x2d");

		text_append(&text, "%c", is_hyphen ? '-' : name[i]);
		i += is_hyphen ? strlen("x2d") : 0;
	}
	return text_finish(&text);
}

/* NULL unless that folder of a cgroup is named for a container. */
static char *container_in(const char *folder)
{
	static const char *const forms[][3] = {
		{ "lxc.payload.", "", "lxc:" },
		{ "systemd-nspawn@", ".service", "nspawn:" },
		{ "machine-", ".scope", "machine:" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if (text_starts_with(folder, forms[i][0]) &&
		    text_ends_with(folder + strlen(forms[i][0]), forms[i][1]))
			return unescaped(forms[i][2], folder + strlen(forms[i][0]),
					 strlen(folder) - strlen(forms[i][0]) -
						 strlen(forms[i][1]));
	return NULL;
}

char *task_words_unit(const struct task *task)
{
	char *path = xstrdup(task->cgroup), *rest = path, *name = NULL;
	const char *unit = text_basename(task->cgroup);

	/* The units inside a container are its own; those of a user lie inside user@.service. */
	for (const char *folder; !name && (folder = strsep(&rest, "/"));) {
		name = container_in(folder);
		if (text_ends_with(folder, ".service") || text_ends_with(folder, ".scope"))
			unit = folder;
	}
	name = name
		       ?: unescaped("", unit,
				    strlen(unit) - (text_ends_with(unit, ".service")
							    ? strlen(".service")
							    : 0));
	free(path);
	return name;
}
