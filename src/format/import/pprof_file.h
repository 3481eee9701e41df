/* A profile in pprof's profile.proto, with its tables ready to be looked up in. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/text.h"
#include "format/import/protobuf.h"

struct pprof_type {
	const char *name, *unit;
};

/* Its strings and messages last as long as it and the bytes do. */
struct pprof_file {
	struct cursor bytes;
	struct arena arena;
	VEC(const char *) strings;
	VEC(struct pprof_type) types;
	struct map mappings, locations, functions; /* by id: where each one's field starts */
	struct pprof_type period_type;
	uint64_t period, time, duration;
	const char *default_type;
	u64_vec comments;
	bool lacks_strings; /* one was asked for that is not there */
};

#define PPROF_IS_DAMAGED "it is cut short or damaged"

/* Whether a file that starts so is one. */
bool pprof_file_recognise(struct cursor start);
/* Returns NULL, or why it cannot be read. It must be freed either way. */
const char *pprof_file_open(struct pprof_file *file, struct cursor bytes);
/* The string that a field of a message stands for; "" if there is none. */
const char *pprof_file_text(struct pprof_file *file, struct cursor message, uint64_t number);
/* The message with that id in one of its maps; a failed cursor if there is none. */
struct cursor pprof_file_find(const struct pprof_file *file, const struct map *table, uint64_t id);
void pprof_file_free(struct pprof_file *file);

static inline const char *pprof_file_string(struct pprof_file *file, uint64_t index)
{
	file->lacks_strings |= index >= file->strings.count;
	return index < file->strings.count ? file->strings.items[index] : "";
}
