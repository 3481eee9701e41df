/* What a language runtime exports so that debuggers can read it, and by which it is recognised. */
#pragma once

#include "base/map.h"

#include <gelf.h>

#define PYTHON_LOOP_NAME "_PyEval_EvalFrameDefault"

enum runtime_kind {
	RUNTIME_NONE,
	RUNTIME_PYTHON,
	RUNTIME_HOTSPOT,
	RUNTIME_V8,
};

/* A zeroed one is of a file with no runtime. */
struct runtime_exports {
	enum runtime_kind kind;
	struct map addresses; /* as linked, by the hash of a name */
};

struct runtime_exports runtime_exports_read(Elf *elf);
/* As linked, or 0. Only the names that runtime_exports.c lists have been kept. */
uint64_t runtime_exports_find(const struct runtime_exports *exports, const char *name);
void runtime_exports_free(struct runtime_exports *exports);
