#include "symbols/elf/fingerprint.h"

#include "base/map.h"
#include "base/text.h"

#include <libdeflate.h>
#include <unistd.h>

enum {
	PIECE_SIZE = 16 * 1024,
	PIECES_OF_A_SECTION = 8,
	/* Each section of a damaged file may claim to be all of it. */
	MOST_PIECES = 16 * 1024,
};

static bool gives_names_or_stacks(const struct elf_section *section)
{
	static const char *const names[] = { ".symtab",	   ".strtab",	    ".dynsym",
					     ".dynstr",	   ".eh_frame",	    ".debug_frame",
					     ".gopclntab", ".gnu_debugdata" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(section->name, names[i]))
			return true;
	return false;
}

static uint64_t mix_section(uint64_t hash, int fd, const struct elf_section *section,
			    unsigned *pieces_left)
{
	const GElf_Shdr *header = &section->header;
	uint64_t size = header->sh_type == SHT_NOBITS ? 0 : header->sh_size;
	uint64_t step = gives_names_or_stacks(section)
				? PIECE_SIZE
				: MAX(size / PIECES_OF_A_SECTION, (uint64_t)PIECE_SIZE);
	uint8_t piece[PIECE_SIZE];

	hash = hash_mix(hash_mix(hash_mix(hash, header->sh_addr), header->sh_offset),
			header->sh_size);
	for (uint64_t at = 0; at < size && *pieces_left; at += step, --*pieces_left) {
		ssize_t got = pread(fd, piece, MIN(size - at, sizeof(piece)),
				    (off_t)(header->sh_offset + at));

		if (got <= 0)
			break;
		hash = hash_mix(hash, libdeflate_crc32(0, piece, (size_t)got));
	}
	return hash;
}

uint64_t elf_fingerprint(Elf *elf, int fd)
{
	struct elf_section section = { 0 };
	unsigned pieces_left = MOST_PIECES;
	uint64_t hash = 0;

	while (elf_file_next_section(elf, &section))
		hash = mix_section(hash, fd, &section, &pieces_left);
	return hash;
}
