#include "symbols/elf/elf_file.h"

#include "base/file.h"
#include "base/text.h"

#include <libdeflate.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

#define LARGEST_UNPACKED_SECTION (UINT64_C(2) << 30)
enum {
	LONGEST_BUILD_ID = 64,
	/* Against what a file takes on disk. Compressed DWARF unpacks to under ten times that. */
	LARGEST_RATIO = 32,
	UNPACKED_AT_ANY_RATIO = 64 << 20,
};

static void start_libelf(void)
{
	elf_version(EV_CURRENT);
}

/* What a compressed section says now. libelf would read all of it for the sake of its header. */
static uint64_t peek_unpacked_size(Elf *elf, int fd, const struct elf_section *section)
{
	union {
		Elf32_Chdr narrow;
		Elf64_Chdr wide;
	} header = { 0 };
	Elf_Data data = { &header, ELF_T_CHDR, EV_CURRENT,
			  .d_size = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT) };
	const char *identity = elf_getident(elf, NULL);

	if (!identity || pread(fd, &header, sizeof(header), (off_t)section->header.sh_offset) < 0 ||
	    !gelf_xlatetom(elf, &data, &data, (unsigned char)identity[EI_DATA]))
		return UINT64_MAX;
	return gelf_getclass(elf) == ELFCLASS64 ? header.wide.ch_size : header.narrow.ch_size;
}

/* Without `fd`, libelf reads and keeps the section, so that the answer cannot change later. */
static uint64_t unpacked_size(Elf *elf, int fd, const struct elf_section *section)
{
	GElf_Chdr packed;

	if (fd >= 0 && section->header.sh_flags & SHF_COMPRESSED)
		return peek_unpacked_size(elf, fd, section);
	if (gelf_getchdr(section->handle, &packed))
		return packed.ch_size;
	if (!text_starts_with(section->name, ".zdebug"))
		return 0;

	struct cursor start = elf_file_section_bytes(section);
	cursor_take(&start, strlen("ZLIB"));
	return __builtin_bswap64(cursor_u64(&start));
}

/* libdw unpacks every section that it knows, and any number of sections can share their bytes. */
static bool fits(Elf *elf, int fd, uint64_t room)
{
	for (struct elf_section section = { 0 }; elf_file_next_section(elf, &section);)
		if (section.header.sh_type != SHT_NOBITS &&
		    (__builtin_sub_overflow(room, section.header.sh_size, &room) ||
		     __builtin_sub_overflow(room, unpacked_size(elf, fd, &section), &room)))
			return false;
	return true;
}

static Elf *open_checked(int fd, bool will_unpack_all)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct stat status;

	pthread_once(&once, start_libelf);
	if (fd < 0 || fstat(fd, &status))
		return NULL;

	/* A hole costs its maker nothing. Some file systems do not count blocks. */
	uint64_t stored = (uint64_t)(status.st_blocks ? status.st_blocks * S_BLKSIZE
						      : status.st_size),
		 room = UNPACKED_AT_ANY_RATIO + LARGEST_RATIO * stored;
	Elf *elf = (uint64_t)status.st_size > room ? NULL : elf_begin(fd, ELF_C_READ, NULL);
	if (elf && (elf_kind(elf) != ELF_K_ELF || !fits(elf, will_unpack_all ? -1 : fd, room))) {
		elf_end(elf);
		return NULL;
	}
	return elf;
}

Elf *elf_file_open(int fd)
{
	return open_checked(fd, false);
}

Elf *elf_file_open_for_dwarf(int fd)
{
	return open_checked(fd, true);
}

bool elf_file_next_section(Elf *elf, struct elf_section *section)
{
	size_t names;

	if (!elf || elf_getshdrstrndx(elf, &names))
		return false;
	section->elf = elf;
	section->handle = elf_nextscn(elf, section->handle);
	if (!section->handle || !gelf_getshdr(section->handle, &section->header))
		return false;
	section->name = elf_strptr(elf, names, section->header.sh_name);
	if (!section->name)
		section->name = "";
	return true;
}

bool elf_file_find_section(Elf *elf, const char *name, struct elf_section *section)
{
	for (*section = (struct elf_section){ 0 }; elf_file_next_section(elf, section);)
		if (section->header.sh_type != SHT_NOBITS && !strcmp(section->name, name))
			return true;
	return false;
}

bool elf_file_has_dwarf(Elf *elf)
{
	struct elf_section section;

	return elf_file_find_section(elf, ".debug_info", &section) ||
	       elf_file_find_section(elf, ".zdebug_info", &section);
}

static struct cursor cursor_over_data(const Elf_Data *data)
{
	return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

bool elf_file_replace_bytes(Elf_Scn *section, struct cursor bytes)
{
	/* libdw 0.188 asks for the first, and 0.192 for the second. */
	Elf_Data *views[] = { elf_getdata(section, NULL), elf_rawdata(section, NULL) };

	for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
		if (!views[i])
			return false;
		views[i]->d_buf = (void *)bytes.at;
		views[i]->d_size = cursor_left(&bytes);
		views[i]->d_type = ELF_T_BYTE;
	}
	return true;
}

/* Returns the problem, or NULL. */
static const char *unpack_bytes(void *plain, struct cursor bytes, const GElf_Chdr *packed)
{
	if (packed->ch_type == ELFCOMPRESS_ZSTD) {
		size_t size =
			ZSTD_decompress(plain, packed->ch_size, bytes.at, cursor_left(&bytes));

		if (ZSTD_isError(size))
			return ZSTD_getErrorName(size);
		return size == packed->ch_size ? NULL : "it is cut short";
	}

	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	enum libdeflate_result result = libdeflate_zlib_decompress(
		inflater, bytes.at, cursor_left(&bytes), plain, packed->ch_size, NULL);
	libdeflate_free_decompressor(inflater);
	return result == LIBDEFLATE_SUCCESS    ? NULL
	       : result == LIBDEFLATE_BAD_DATA ? "its compressed data is damaged"
					       : "it has another size than it says";
}

/* libelf knows zstd only from 0.189 on, if at all, and takes three times as long with zlib. */
static const char *unpack_section(const struct elf_section *section, const GElf_Chdr *packed,
				  text_list *buffers)
{
	struct cursor bytes = cursor_over_data(elf_getdata(section->handle, NULL));
	GElf_Shdr header = section->header;

	if (!cursor_take(&bytes, gelf_fsize(section->elf, ELF_T_CHDR, 1, EV_CURRENT)))
		return "it is cut short";
	vec_push(buffers, xmalloc(packed->ch_size + 1));

	const char *problem = unpack_bytes(*vec_last(buffers), bytes, packed);
	if (problem)
		return problem;
	header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	return elf_file_replace_bytes(section->handle,
				      cursor_over(*vec_last(buffers), packed->ch_size)) &&
			       gelf_update_shdr(section->handle, &header)
		       ? NULL
		       : elf_errmsg(-1);
}

bool elf_file_unpack(const struct elf_section *section, text_list *buffers, struct error *error)
{
	const char *cause = NULL;
	GElf_Chdr packed;

	if (!gelf_getchdr(section->handle, &packed)) {
		if (section->header.sh_flags & SHF_COMPRESSED ||
		    (text_starts_with(section->name, ".zdebug") &&
		     elf_compress_gnu(section->handle, 0, 0) < 0))
			cause = elf_errmsg(-1);
	} else if (packed.ch_type == ELFCOMPRESS_ZSTD || packed.ch_type == ELFCOMPRESS_ZLIB) {
		cause = unpack_section(section, &packed, buffers);
	} else {
		cause = "it has an unknown compression type";
	}
	return !cause || error_set(error, "has a section %s that cannot be unpacked: %s",
				   section->name, cause);
}

struct cursor elf_file_section_bytes(const struct elf_section *section)
{
	GElf_Chdr packed;

	if (gelf_getchdr(section->handle, &packed) &&
	    (packed.ch_size > LARGEST_UNPACKED_SECTION || elf_compress(section->handle, 0, 0) < 0))
		return cursor_over_data(NULL);
	return cursor_over_data(elf_getdata(section->handle, NULL));
}

struct cursor elf_file_bytes(Elf *elf, uint64_t offset, uint64_t size)
{
	return cursor_over_data(elf_getdata_rawchunk(elf, (int64_t)offset, size, ELF_T_BYTE));
}

bool elf_file_next_segment(Elf *elf, uint32_t type, int *index, GElf_Phdr *header)
{
	while (gelf_getphdr(elf, (*index)++, header))
		if (header->p_type == type)
			return true;
	return false;
}

char *elf_notes_build_id(struct cursor notes)
{
	while (cursor_left(&notes)) {
		uint64_t name_size = cursor_u32(&notes), size = cursor_u32(&notes);
		uint32_t type = cursor_u32(&notes);
		const uint8_t *name = cursor_take(&notes, roundup(name_size, sizeof(type)));
		const uint8_t *id = cursor_take(&notes, roundup(size, sizeof(type)));

		if (name && id && type == NT_GNU_BUILD_ID && name_size == sizeof("GNU") &&
		    !memcmp(name, "GNU", sizeof("GNU")) && size >= 2 && size <= LONGEST_BUILD_ID)
			return text_hex(id, size);
	}
	return NULL;
}

bool elf_file_supplement(Elf *elf, struct supplement *supplement)
{
	struct elf_section section;

	if (!elf_file_find_section(elf, ".debug_sup", &section))
		return false;

	struct cursor bytes = elf_file_section_bytes(&section);
	cursor_u16(&bytes); /* the version */
	supplement->is_shared = cursor_u8(&bytes);
	supplement->path = cursor_text(&bytes);

	uint64_t size = cursor_uleb(&bytes);
	const uint8_t *checksum = cursor_take(&bytes, size);
	supplement->checksum = cursor_over(checksum, checksum ? size : 0);
	return true;
}

char *elf_file_id_in_hex(struct cursor id)
{
	size_t size = cursor_left(&id);

	return size >= 2 && size <= LONGEST_BUILD_ID ? text_hex(id.at, size) : NULL;
}

char *elf_file_build_id(Elf *elf)
{
	struct supplement supplement;
	struct elf_section section = { 0 };
	GElf_Phdr segment;
	char *id = NULL;

	/* Sections first: the segments of a separate debug file point at nothing. */
	while (!id && elf_file_next_section(elf, &section))
		if (section.header.sh_type == SHT_NOTE)
			id = elf_notes_build_id(elf_file_section_bytes(&section));
	for (int index = 0; !id && elf_file_next_segment(elf, PT_NOTE, &index, &segment);)
		id = elf_notes_build_id(elf_file_bytes(elf, segment.p_offset, segment.p_filesz));
	if (!id && elf_file_supplement(elf, &supplement) && supplement.is_shared)
		id = elf_file_id_in_hex(supplement.checksum);
	return id;
}

int elf_file_keep_if_build(int fd, const char *build_id)
{
	Elf *elf = elf_file_open(fd);
	char *found = elf ? elf_file_build_id(elf) : NULL;

	elf_end(elf);
	if (!found || strcmp(found, build_id) != 0)
		file_close(&fd);
	free(found);
	return fd;
}

char *elf_file_interpreter(Elf *elf)
{
	GElf_Phdr segment;
	int index = 0;

	if (!elf_file_next_segment(elf, PT_INTERP, &index, &segment))
		return NULL;

	struct cursor path = elf_file_bytes(elf, segment.p_offset, segment.p_filesz);
	return xstrdup(cursor_text(&path));
}
