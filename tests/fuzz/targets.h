/* Each target feeds any bytes to one parser, and aborts if the result makes no sense. */
#pragma once

#include "base/cursor.h"

#include <stdio.h>
#include <stdlib.h>

/* clang-format off */
#define FUZZ_TARGETS(X) \
	X(recording) X(events) X(ftrace_text) X(perf_script) X(folded) X(proc_profile) \
	X(perf_data) X(pprof) X(stretched) \
	X(symbol_map) X(ftrace_pages) X(perf_records) X(probe_spec) X(unwind_table) X(perf_map) \
	X(instructions) X(elf) X(dwarf) X(python_code) \
	X(hotspot_code) X(hotspot_tables) X(v8_code) X(v8_tables)
/* clang-format on */

#define DECLARE_TARGET(name) void fuzz_##name(struct cursor bytes);
FUZZ_TARGETS(DECLARE_TARGET)

struct fuzz_target {
	const char *name;
	void (*run)(struct cursor bytes);
};

#define LIST_TARGET(name) { #name, fuzz_##name },

#define require(condition)                                                                         \
	((condition) ? (void)0                                                                     \
		     : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition),    \
			abort()))

/* A file in memory. Close `fd`. */
struct fuzz_file {
	int fd;
	char path[32];
};

struct fuzz_file fuzz_file_of(struct cursor bytes);
