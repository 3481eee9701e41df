#include "symbols/elf/debug_file.h"

#include "base/descriptors.h"
#include "base/file.h"
#include "base/text.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <libdeflate.h>
#include <lzma.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	CHUNK_SIZE = 16 * 1024,
	LARGEST_MINI_FILE = 256 << 20
};

struct wanted {
	Elf *binary;
	const char *build_id;
	bool has_checksum;
	uint32_t checksum;
};

static uint32_t file_checksum(int fd)
{
	uint8_t chunk[CHUNK_SIZE];
	uint32_t checksum = 0;
	off_t offset = 0;

	for (ssize_t got; (got = pread(fd, chunk, sizeof(chunk), offset)) > 0; offset += got)
		checksum = libdeflate_crc32(checksum, chunk, (size_t)got);
	return (uint32_t)checksum;
}

/* All that shows an unstripped copy to be one, if there is no build id. */
static bool has_same_code(Elf *binary, Elf *copy)
{
	struct elf_section ours, theirs;

	if (!elf_file_find_section(binary, ".text", &ours) ||
	    !elf_file_find_section(copy, ".text", &theirs) ||
	    ours.header.sh_addr != theirs.header.sh_addr ||
	    ours.header.sh_size != theirs.header.sh_size)
		return false;

	struct cursor a = elf_file_section_bytes(&ours), b = elf_file_section_bytes(&theirs);
	return cursor_left(&a) && cursor_left(&a) == cursor_left(&b) &&
	       !memcmp(a.at, b.at, cursor_left(&a));
}

static bool is_wanted(int fd, const struct wanted *wanted)
{
	Elf *elf = elf_file_open(fd);
	struct elf_section section;
	bool matches = elf_file_find_section(elf, ".symtab", &section) || elf_file_has_dwarf(elf);

	if (matches && wanted->build_id) {
		char *build_id = elf_file_build_id(elf);

		matches = build_id && !strcmp(build_id, wanted->build_id);
		free(build_id);
	} else if (matches) {
		matches = (wanted->has_checksum && file_checksum(fd) == wanted->checksum) ||
			  has_same_code(wanted->binary, elf);
	}
	elf_end(elf);
	return matches;
}

static int open_first(const text_list *paths, int root, const char *prefix,
		      const struct wanted *wanted)
{
	vec_foreach(path, paths) {
		int fd = file_open_regular(root, "%s%s", prefix, *path);

		if (fd >= 0 && is_wanted(fd, wanted))
			return fd;
		file_close(&fd);
	}
	return -1;
}

/* Tries `paths`, which it frees, and the usual places of a build id. `link` may be NULL. */
static int search_paths(text_list *paths, const char *link, const struct debug_search *search,
			const struct wanted *wanted)
{
	const char *id = wanted->build_id, *name = text_basename(search->path);
	int fd = -1;

	if (id)
		vec_insert(paths, 0,
			   xasprintf(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id, id + 2));
	if (search->root >= 0)
		fd = open_first(paths, search->root, "", wanted);
	if (fd < 0)
		fd = open_first(paths, AT_FDCWD, "", wanted);
	if (fd < 0 && search->symfs) {
		/* A copy of the root file system, or simply a folder of files. */
		text_list_add(paths, search->path);
		vec_push(paths, xasprintf("/%s", name));
		vec_push(paths, xasprintf("/%s.debug", name));
		if (link)
			vec_push(paths, xasprintf("/%s", link));
		if (id)
			vec_push(paths, xasprintf("/.build-id/%.2s/%s.debug", id, id + 2));
		fd = open_first(paths, AT_FDCWD, search->symfs, wanted);
	}
	text_list_free(paths);
	if (fd < 0 && id) {
		debug_places_add_cached(paths, search->symfs, id, "/debug");
		fd = open_first(paths, AT_FDCWD, "", wanted);
		text_list_free(paths);
	}
	return fd;
}

int debug_file_find(Elf *binary, const char *build_id, const struct debug_search *search)
{
	struct wanted wanted = { binary, .build_id = build_id };
	const char *link = dwelf_elf_gnu_debuglink(binary, &wanted.checksum), *path = search->path;
	int folder = (int)(text_basename(path) - path);
	text_list paths = { 0 };

	if (link) {
		wanted.has_checksum = true;
		link = text_basename(link);
		vec_push(&paths, xasprintf("%.*s%s", folder, path, link));
		vec_push(&paths, xasprintf("%.*s.debug/%s", folder, path, link));
		vec_push(&paths, xasprintf(DEBUG_DIRECTORY "%.*s%s", folder, path, link));
	}
	return search_paths(&paths, link, search, &wanted);
}

static bool read_shared_link(Elf *debug, struct supplement *link)
{
	struct elf_section section;

	if (!elf_file_find_section(debug, ".gnu_debugaltlink", &section))
		return elf_file_supplement(debug, link) && !link->is_shared;
	link->checksum = elf_file_section_bytes(&section);
	link->path = cursor_text(&link->checksum);
	return true;
}

bool debug_file_needs_shared(Elf *debug)
{
	return read_shared_link(debug, &(struct supplement){ 0 });
}

char *debug_file_shared_id(Elf *debug)
{
	struct supplement link;

	return read_shared_link(debug, &link) ? elf_file_id_in_hex(link.checksum) : NULL;
}

struct shared_search {
	char *id;
	int fd;
};

static bool take_shared(void *owner, int fd, struct error *why_not)
{
	struct shared_search *search = owner;
	Elf *elf = elf_file_open(fd);
	char *id = elf ? elf_file_build_id(elf) : NULL;

	if (!elf)
		error_format(why_not, false, NOT_ELF);
	else if (!id || strcmp(id, search->id) != 0)
		error_format(why_not, false, "is from another build");
	else if ((search->fd = descriptor_copy(fd)) < 0)
		error_format(why_not, false, "cannot be opened: %s", descriptors_strerror(errno));
	elf_end(elf);
	free(id);
	return search->fd >= 0;
}

int debug_file_find_shared(Elf *debug, int fd, const struct debug_search *search,
			   struct error *error)
{
	struct shared_search shared = { debug_file_shared_id(debug), -1 };
	struct error miss = { 0 };
	struct supplement link;
	text_list paths = { 0 };

	if (!shared.id || !read_shared_link(debug, &link)) {
		error_format(error, false, "the link from %s to its shared DWARF file is damaged",
			     search->path);
		free(shared.id);
		return -1;
	}

	char *own_path = debug_places_path_of(fd);
	debug_places_add(&paths, own_path, link.path);
	debug_places_add(&paths, search->path, link.path);
	debug_places_add(&paths, own_path, text_basename(link.path));
	vec_push(&paths,
		 xasprintf(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", shared.id, shared.id + 2));
	debug_places_try(&paths, search, (struct debug_taker){ take_shared, &shared }, &miss);
	if (shared.fd < 0 && miss.message[0])
		error_format(error, false, "the shared DWARF file %s", miss.message);
	else if (shared.fd < 0)
		error_format(error, false,
			     "the shared DWARF file %s was not found; install it, or put it in a "
			     "folder given to --symfs",
			     link.path);
	free(own_path);
	free(shared.id);
	return shared.fd;
}

int debug_file_unpack_mini(Elf *binary)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	struct elf_section section;

	if (!elf_file_find_section(binary, ".gnu_debugdata", &section) ||
	    lzma_stream_decoder(&stream, LARGEST_MINI_FILE, 0) != LZMA_OK)
		return -1;

	struct cursor packed = elf_file_section_bytes(&section);
	int fd = descriptor_noted(memfd_create("minidebuginfo", MFD_CLOEXEC));
	lzma_ret result = LZMA_OK;

	stream.next_in = packed.at;
	stream.avail_in = cursor_left(&packed);
	while (result == LZMA_OK && stream.total_out < LARGEST_MINI_FILE) {
		uint8_t chunk[CHUNK_SIZE];

		stream.next_out = chunk;
		stream.avail_out = sizeof(chunk);
		result = lzma_code(&stream, LZMA_FINISH);
		if (!file_write_all(fd, chunk, sizeof(chunk) - stream.avail_out))
			result = LZMA_PROG_ERROR;
	}
	lzma_end(&stream);
	if (result != LZMA_STREAM_END)
		file_close(&fd);
	return fd;
}
