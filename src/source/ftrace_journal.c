/* The file is pairs of strings, each ending in a NUL: a path in tracefs, and its old text. */
#include "source/ftrace_journal.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"
#include "source/tracefs.h"

#include <dirent.h>
#include <errno.h>
#include <pwd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define STATE_DIRECTORY "/run/functop"
/* In the first pair, which are the journal's own file name and who wrote it. */
#define NAME_PREFIX "ftrace-"
/* A killed process's pipes are closed a moment after its guardian hears of the death. */
#define BUSY_PATIENCE (3 * SECOND)

struct entry {
	const char *path, *value;
};

struct contents {
	char *bytes;
	VEC(struct entry) entries;
};

static struct contents read_contents(int journal)
{
	struct contents contents = { 0 };
	size_t size = 0;

	lseek(journal, 0, SEEK_SET);
	contents.bytes = file_read_rest(journal, &size);
	for (struct cursor cursor = cursor_over(contents.bytes, size); cursor_left(&cursor);) {
		struct entry entry = { .path = cursor_text(&cursor) };

		entry.value = cursor_text(&cursor);
		if (!cursor.failed)
			vec_push(&contents.entries, entry);
	}
	return contents;
}

static void free_contents(struct contents *contents)
{
	vec_free(&contents->entries);
	free(contents->bytes);
}

static bool append(int journal, const char *path, const char *value, struct error *error)
{
	text_buffer pair = { 0 };

	vec_append(&pair, path, strlen(path) + 1);
	vec_append(&pair, value, strlen(value) + 1);

	bool written = file_write_all(journal, pair.items, pair.count) ||
		       error_set(error, "cannot write to " STATE_DIRECTORY ": %s", strerror(errno));
	vec_free(&pair);
	return written;
}

/* Only if nobody else could have put files in it. */
static int open_state_directory(void)
{
	int directory = open(STATE_DIRECTORY, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (directory >= 0 &&
	    (fstat(directory, &status) || status.st_uid != geteuid() || status.st_mode & 077)) {
		file_close(&directory);
		errno = EPERM;
	}
	return directory;
}

static char *describe_us(void)
{
	const char *user = getenv("SUDO_USER");
	struct passwd entry, *found = NULL;
	char text[1024];

	if (!user && !getpwuid_r(getuid(), &entry, text, sizeof(text), &found) && found)
		user = entry.pw_name;
	return xasprintf("functop (PID %d, started by %s)", getpid(), user ? user : "root");
}

int journal_create(struct error *error)
{
	char *name = xasprintf(NAME_PREFIX "%d-%llx", getpid(), (unsigned long long)clock_now());
	int journal = -1;

	/* Another functop removes the directory when it has emptied it. */
	for (int tries = 3; tries-- && journal < 0;) {
		int directory = !mkdir(STATE_DIRECTORY, 0700) || errno == EEXIST
					? open_state_directory()
					: -1;

		if (directory >= 0)
			journal = openat(directory, name,
					 O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		file_close(&directory);
	}

	char *owner = describe_us();
	if (journal < 0 || flock(journal, LOCK_EX)) {
		error_format(error, false,
			     "cannot keep a record of tracefs in " STATE_DIRECTORY
			     " (%s); it must be root's own directory, with mode 700",
			     strerror(errno));
		file_close(&journal);
	} else if (!append(journal, name, owner, error)) {
		file_close(&journal);
	}
	free(owner);
	free(name);
	return journal;
}

bool journal_save(int journal, int tracefs, const char *prefix, const char *control,
		  struct error *error)
{
	char *path = xasprintf("%s%s", prefix, control),
	     *value = tracefs_read(tracefs, error, "%s", path);
	bool saved = value && append(journal, path, value, error);

	free(value);
	free(path);
	return saved;
}

bool journal_save_instance(int journal, const char *prefix, struct error *error)
{
	return append(journal, prefix, "", error);
}

/* Many controls do not accept what they print. */
static char *writable_form(const struct entry *entry)
{
	const char *chosen = strchr(entry->value, '['),
		   *expanded = strstr(entry->value, "(expanded: ");

	if (text_ends_with(entry->path, "trace_clock") && chosen)
		return xstrndup(chosen + 1, strcspn(chosen + 1, "]"));
	if (expanded)
		return xasprintf("%lu", strtoul(expanded + strlen("(expanded: "), NULL, 10));

	char *copy = xstrdup(entry->value), *rest = copy;
	text_buffer value = { 0 };
	for (char *line; (line = text_next_line(&rest));) {
		const char *module = strstr(line, " [");

		if (line[0] == '#' || !strcmp(line, "no pid") ||
		    text_starts_with(line, "__ftrace_invalid_address__"))
			continue;
		text_append(&value, "%s%.*s", value.count ? "\n" : "", (int)strcspn(line, " "),
			    line);
		if (module && text_starts_with(text_basename(entry->path), "set_ftrace_"))
			text_append(&value, ":mod:%.*s", (int)strcspn(module + 2, "]"), module + 2);
	}
	free(copy);
	return text_finish(&value);
}

static bool restore_entry(int tracefs, const struct entry *entry, struct error *error)
{
	if (text_ends_with(entry->path, "/"))
		return !unlinkat(tracefs, entry->path, AT_REMOVEDIR) || errno == ENOENT ||
		       error_set(error, "cannot remove tracefs's %s: %s", entry->path,
				 strerror(errno));
	if (tracefs_equals(tracefs, entry->value, "%s", entry->path))
		return true;

	char *value = writable_form(entry);
	bool restored = tracefs_write(tracefs, error, value, "%s", entry->path) || errno == ENOENT;
	int cause = errno;
	free(value);
	errno = cause;
	return restored;
}

static bool restore_patiently(int tracefs, const struct entry *entry, struct error *error)
{
	for (uint64_t deadline = clock_now() + BUSY_PATIENCE; !restore_entry(tracefs, entry, error);
	     clock_sleep(10 * MILLISECOND))
		if (errno != EBUSY || clock_now() > deadline)
			return false;
	return true;
}

static void unhook(const struct contents *contents, int tracefs)
{
	vec_foreach(entry, &contents->entries) {
		int prefix = (int)(text_basename(entry->path) - entry->path);

		if (!text_ends_with(entry->path, "current_tracer"))
			continue;
		tracefs_write(tracefs, NULL, "0", "%.*stracing_on", prefix, entry->path);
		/* Only the first function, which runs at boot; and then not even that. */
		tracefs_write(tracefs, NULL, "1", "%.*sset_ftrace_filter", prefix, entry->path);
		tracefs_write(tracefs, NULL, "1", "%.*sset_ftrace_notrace", prefix, entry->path);
	}
}

void journal_unhook(int journal, int tracefs)
{
	struct contents contents = read_contents(journal);

	unhook(&contents, tracefs);
	free_contents(&contents);
}

/* Whether someone has started a tracer of their own where ours was, while ours was off or dead. */
static bool is_taken_over(const struct contents *contents, int tracefs)
{
	return contents->entries.count &&
	       !strcmp(vec_last(&contents->entries)->path, "current_tracer") &&
	       !tracefs_equals(tracefs, "nop", "current_tracer") &&
	       !tracefs_equals(tracefs, "function_graph", "current_tracer");
}

static bool restore_entries(const struct contents *contents, int tracefs, struct error *error)
{
	bool taken_over = is_taken_over(contents, tracefs), restored = true;

	for (size_t i = contents->entries.count; i-- > 1;) {
		const struct entry *entry = &contents->entries.items[i];

		if ((taken_over && !strstr(entry->path, "graph_") &&
		     !strstr(entry->path, "options/")) ||
		    restore_patiently(tracefs, entry, error))
			continue;
		restored = false;
		/* Emptying the filters of a running tracer would make it trace everything. */
		if (text_ends_with(entry->path, "current_tracer")) {
			unhook(contents, tracefs);
			break;
		}
	}
	return restored;
}

bool journal_restore(int journal, int tracefs, struct error *error)
{
	struct contents contents = read_contents(journal);
	bool restored = restore_entries(&contents, tracefs, error);
	int directory = open_state_directory();

	if (restored && contents.entries.count) {
		unlinkat(directory, text_basename(contents.entries.items[0].path), 0);
		rmdir(STATE_DIRECTORY);
		restored = !ftruncate(journal, 0) ||
			   error_set(error, "cannot empty a file in " STATE_DIRECTORY ": %s",
				     strerror(errno));
	}
	file_close(&directory);
	free_contents(&contents);
	return restored;
}

/* The next journal in the directory that is not empty, or -1. */
static int open_next(DIR *directory)
{
	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		int journal = text_starts_with(entry->d_name, NAME_PREFIX)
				      ? openat(dirfd(directory), entry->d_name,
					       O_RDWR | O_NOFOLLOW | O_CLOEXEC)
				      : -1;

		/* An empty one is being made, and is not locked yet. */
		if (journal >= 0 && lseek(journal, 0, SEEK_END) > 0)
			return journal;
		file_close(&journal);
	}
	if (directory)
		closedir(directory);
	return -1;
}

static DIR *list_journals(void)
{
	int directory = open_state_directory();

	return directory < 0 ? NULL : fdopendir(directory);
}

int journal_repair_orphans(struct error *error)
{
	DIR *directory = list_journals();
	int repaired = 0;

	for (int journal; (journal = open_next(directory)) >= 0; close(journal)) {
		if (repaired < 0 || flock(journal, LOCK_EX | LOCK_NB))
			continue;

		int tracefs = tracefs_open(error);
		repaired = tracefs >= 0 && journal_restore(journal, tracefs, error) ? repaired + 1
										    : -1;
		file_close(&tracefs);
	}
	return repaired;
}

char *journal_describe_graph_user(void)
{
	DIR *directory = list_journals();
	char *user = xstrdup("another functop");

	for (int journal; (journal = open_next(directory)) >= 0; close(journal)) {
		struct contents contents = read_contents(journal);

		vec_foreach(entry, &contents.entries)
			if (!strcmp(entry->path, "set_graph_function"))
				text_replace(&user, contents.entries.items[0].value);
		free_contents(&contents);
	}
	return user;
}
