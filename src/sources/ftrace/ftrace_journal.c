/* The file is pairs of strings, each ending in a NUL: a path in tracefs, and its old text. */
#include "sources/ftrace/ftrace_journal.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"
#include "linux/tracefs.h"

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

static bool append(int journal, const char *prefix, const char *name, const char *value,
		   struct error *error)
{
	return dprintf(journal, "%s%s%c%s%c", prefix, name, '\0', value, '\0') >= 0 ||
	       error_set(error, "cannot write to " STATE_DIRECTORY ": %s", strerror(errno));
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
	} else if (!append(journal, "", name, owner, error)) {
		file_close(&journal);
	}
	free(owner);
	free(name);
	return journal;
}

bool journal_save(int journal, int tracefs, const char *prefix, const char *control,
		  struct error *error)
{
	char *value = tracefs_read(tracefs, error, "%s%s", prefix, control);
	bool saved = value && append(journal, prefix, control, value, error);

	free(value);
	return saved;
}

bool journal_save_instance(int journal, const char *prefix, struct error *error)
{
	return append(journal, prefix, "", "", error);
}

/* It is always the last entry, so that the tracer is stopped before anything else is put back. */
bool journal_add_tracer(int journal, const char *prefix, struct error *error)
{
	return append(journal, prefix, "current_tracer", "nop", error);
}

static const struct entry *tracer_entry(const struct contents *contents)
{
	return contents->entries.count &&
			       text_ends_with(vec_last(&contents->entries)->path, "current_tracer")
		       ? vec_last(&contents->entries)
		       : NULL;
}

bool journal_remove_tracer(int journal, struct error *error)
{
	struct contents contents = read_contents(journal);
	const struct entry *tracer = tracer_entry(&contents);
	bool removed = !tracer || !ftruncate(journal, tracer->path - contents.bytes) ||
		       error_set(error, "cannot write to " STATE_DIRECTORY ": %s", strerror(errno));

	free_contents(&contents);
	return removed;
}

static bool restore_entry(int tracefs, const struct entry *entry, struct error *error)
{
	if (!text_ends_with(entry->path, "/"))
		return tracefs_restore(tracefs, entry->path, entry->value, error) ||
		       errno == ENOENT;
	return !unlinkat(tracefs, entry->path, AT_REMOVEDIR) || errno == ENOENT ||
	       error_set(error, "cannot remove tracefs's %s: %s", entry->path, strerror(errno));
}

static bool restore_patiently(int tracefs, const struct entry *entry, struct error *error)
{
	for (uint64_t deadline = clock_now() + BUSY_PATIENCE; !restore_entry(tracefs, entry, error);
	     clock_sleep(10 * MILLISECOND))
		if (errno != EBUSY || clock_now() > deadline)
			return false;
	return true;
}

static void unhook(const struct entry *tracer, int tracefs)
{
	int prefix = (int)(text_basename(tracer->path) - tracer->path);

	tracefs_write(tracefs, NULL, "0", "%.*stracing_on", prefix, tracer->path);
	/*
	 * Leaves only the first function, which runs at boot. It must not be excluded: 6.12 takes
	 * the exclusions out of the graph's filter, and an empty filter hooks everything.
	 */
	tracefs_write(tracefs, NULL, "", "%.*sset_ftrace_notrace", prefix, tracer->path);
	tracefs_write(tracefs, NULL, "1", "%.*sset_ftrace_filter", prefix, tracer->path);
}

void journal_unhook(int journal, int tracefs)
{
	struct contents contents = read_contents(journal);

	if (tracer_entry(&contents))
		unhook(tracer_entry(&contents), tracefs);
	free_contents(&contents);
}

static bool stop_tracer(const struct entry *tracer, int tracefs, struct error *error)
{
	/* Ours was the graph. Any other was started there after we had died. */
	if (!strcmp(tracer->path, "current_tracer") &&
	    !tracefs_equals(tracefs, "function_graph", "current_tracer"))
		return true;
	if (restore_patiently(tracefs, tracer, error))
		return true;
	unhook(tracer, tracefs);
	return false;
}

static bool runs_anywhere(int tracefs, const char *tracer)
{
	text_list prefixes = tracefs_prefixes(tracefs);
	bool runs = false;

	vec_foreach(prefix, &prefixes)
		runs |= tracefs_equals(tracefs, tracer, "%scurrent_tracer", *prefix);
	text_list_free(&prefixes);
	return runs;
}

/* Whether a control now belongs to a tracer that someone else has started since we changed it. */
static bool is_taken_over(const char *path, int tracefs)
{
	if (text_ends_with(path, "/"))
		return false;
	/* We write nothing but 0. */
	if (!strcmp(path, "tracing_thresh") && !tracefs_equals(tracefs, "0", "%s", path))
		return true;
	if (strstr(path, "graph") || strstr(path, "sleep-time") || !strcmp(path, "tracing_thresh"))
		return runs_anywhere(tracefs, "function_graph");
	return !tracefs_equals(tracefs, "nop", "current_tracer");
}

static bool restore_entries(const struct contents *contents, int tracefs, struct error *error)
{
	const struct entry *tracer = tracer_entry(contents);
	bool restored = true;

	/* Emptying the filters of a running tracer would make it trace everything. */
	if (tracer && !stop_tracer(tracer, tracefs, error))
		return false;
	for (size_t i = contents->entries.count - !!tracer; i-- > 1;)
		if (!is_taken_over(contents->entries.items[i].path, tracefs))
			restored &= restore_patiently(tracefs, &contents->entries.items[i], error);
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
