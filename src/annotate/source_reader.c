#include "annotate/source_reader.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"

#include <unistd.h>

enum {
	LARGEST_SOURCE = 64 << 20, /* of all of a function's files together */
	MOST_SOURCE_LINES = 1 << 20,
	TAB_STOP = 4,
};

static char *expand_tabs(const char *line)
{
	text_buffer wide = { 0 };

	for (; *line && !(*line == '\r' && !line[1]); line++) {
		do
			vec_push(&wide, (char)(*line == '\t' || *line == '\f' ? ' ' : *line));
		while (*line == '\t' && wide.count % TAB_STOP);
	}
	vec_push(&wide, '\0');

	char *clean = text_sanitize(wide.items);
	vec_free(&wide);
	return clean;
}

/* Whoever makes a program chooses its source paths, and must not have root show a secret. */
static bool may_show(struct source_reader *reader, const struct stat *source)
{
	uid_t owner = reader->origin.owner;
	bool may = source->st_mode & S_IROTH || source->st_uid == owner || !owner ||
		   owner == geteuid();

	reader->has_withheld |= !may;
	return may;
}

static bool has_room_for(struct source_reader *reader, const char *path, const struct stat *source)
{
	if ((size_t)source->st_size < LARGEST_SOURCE - reader->bytes)
		return true;
	if (!reader->lacks_room)
		listing_add_note(reader->listing,
				 "no source from %s: at most %d MiB are read for one function",
				 path, LARGEST_SOURCE >> 20);
	reader->lacks_room = true;
	return false;
}

static bool read_source(struct source_reader *reader, int root, const char *path, bool is_given,
			text_list *lines)
{
	int fd = file_open_regular(root, "%s", path);
	struct stat status;
	char *text = NULL;

	if (fd >= 0 && !fstat(fd, &status) && status.st_size &&
	    (is_given || may_show(reader, &status)) && has_room_for(reader, path, &status)) {
		/* No more than that, though it may be growing. */
		text = xcalloc((size_t)status.st_size + 1, 1);
		reader->bytes += (size_t)MAX(read(fd, text, (size_t)status.st_size), 0);
	}
	for (char *rest = text, *line; (line = text_next_line(&rest));) {
		if (lines->count == MOST_SOURCE_LINES) {
			listing_add_note(reader->listing,
					 "the text of %s is shown only up to line %s", path,
					 units_count(MOST_SOURCE_LINES).text);
			break;
		}
		vec_push(lines, expand_tabs(line));
	}
	if (text && !reader->listing->files.count &&
	    timespec_ns(status.st_mtim) > reader->origin.time + SECOND)
		listing_add_note(reader->listing,
				 "%s is newer than the program, so its lines may have moved", path);
	free(text);
	file_close(&fd);
	return lines->count;
}

static void add_subfolders(const struct source_reader *reader, const char *folder, const char *path,
			   text_list *paths)
{
	for (const char *const *inner = reader->subfolders; inner && *inner; inner++)
		vec_push(paths, xasprintf("%s/%s/%s", folder, *inner, path));
}

/* Ever less of the path is tried: the tree may have been built anywhere. */
static text_list given_places(const struct source_reader *reader, const char *path)
{
	text_list paths = { 0 };

	vec_foreach(folder, &reader->where->source_folders) {
		add_subfolders(reader, *folder, path, &paths);
		for (const char *tail = path; tail; tail = strchr(tail, '/'))
			vec_push(&paths, xasprintf("%s/%s", *folder, tail += strspn(tail, "/")));
	}
	if (reader->where->symfs)
		vec_push(&paths, xasprintf("%s/%s", reader->where->symfs, path));
	return paths;
}

static text_list own_places(const struct source_reader *reader, const char *path)
{
	const char *folder = reader->origin.folder ?: ".";
	text_list paths = { 0 };

	if (*path == '/' || !reader->subfolders) {
		text_list_add(&paths, path);
		return paths;
	}
	vec_push(&paths, xasprintf("%s/%s", folder, path));
	add_subfolders(reader, folder, path, &paths);
	vec_push(&paths, xasprintf("%s/%s", folder, text_basename(path)));
	return paths;
}

/* Frees the paths. */
static bool read_first(struct source_reader *reader, int root, text_list paths, bool is_given,
		       text_list *lines)
{
	vec_foreach(path, &paths) {
		if (!read_source(reader, root, *path, is_given, lines))
			continue;
		/* A class names its file but not its folder, so the user must know which was taken.
		 */
		if (reader->subfolders && *reader->subfolders && !is_given)
			listing_add_note(reader->listing, "the text is from %s", *path);
		break;
	}
	text_list_free(&paths);
	return lines->count;
}

static void find_source(struct source_reader *reader, const char *path, text_list *lines)
{
	const struct symbol_paths *where = reader->where;

	if (!read_first(reader, AT_FDCWD, given_places(reader, path), !strstr(path, "../"), lines))
		read_first(reader, reader->origin.root, own_places(reader, path), false, lines);
	if (lines->count || reader->listing->files.count || reader->lacks_room)
		return;
	if (reader->has_withheld) {
		listing_add_note(reader->listing,
				 "no source: %s is not shown, since not everyone may read it; to "
				 "see it, give --source-dir its folder",
				 path);
		return;
	}

	char *folders = text_list_join(&where->source_folders, ", ");
	listing_add_note(reader->listing,
			 "no source: sought at %s%s%s%s%s; --source-dir says where it is", path,
			 *folders ? ", below " : "", folders, where->symfs ? ", below " : "",
			 where->symfs ?: "");
	free(folders);
}

void source_reader_add(struct source_reader *reader, const char *path)
{
	struct listing_file file = { .path = listing_keep(reader->listing, path) };

	find_source(reader, path, &file.lines);
	vec_push(&reader->listing->files, file);
}
