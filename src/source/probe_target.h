/* From `[IMAGE:]FUNCTION` to the places in files where a probe goes. */
#pragma once

#include "source/code_files.h"
#include "symbols/binary.h"

struct probe_site {
	struct binary *binary;
	uint64_t offset;
	bool owns_binary; /* sites in one file share it */
};

/* Static functions that share a name are several sites of one target. */
struct probe_target {
	char *name, *path;
	uint64_t address; /* of the first site */
	VEC(struct probe_site) sites;
};

struct probe_search {
	const u32_vec *pids;
	const char *program; /* instead of `pids`, for a command that has not started */
	bool is_whole_system;
	const char *symfs;
};

/* Splits at the first colon that is not part of `::`. The image may be NULL; the caller frees it.
 */
const char *probe_spec_split(const char *spec, char **image);
/* `target` must be empty. */
bool probe_target_find(struct probe_target *target, const char *spec,
		       const struct probe_search *search, struct error *error);
void probe_target_free(struct probe_target *target);
