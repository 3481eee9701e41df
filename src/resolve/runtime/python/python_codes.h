/* The code objects that a program has announced, and their functions and lines as locations. */
#pragma once

#include "base/cursor.h"
#include "base/map.h"
#include "bpf/shared_python.h"
#include "resolve/runtime/script_names.h"

/* Start with `minor` set and the rest zero. */
struct python_codes {
	unsigned minor;
	struct map codes;     /* by id */
	struct map locations; /* by the hash of an id and an instruction */
	size_t size;	      /* in bytes, roughly */
};

/* The frames that CPython puts in for itself have this location, and are not shown. */
#define PYTHON_SHIM UINT32_MAX

/* `bytes` are a struct python_code and what follows it. */
void python_codes_add(struct python_codes *codes, struct cursor bytes);
/* 0 if the code has not been announced. */
uint32_t python_codes_locate(struct python_codes *codes, struct script_names *names, uint64_t id,
			     int32_t instruction);
void python_codes_free(struct python_codes *codes);
/* Stands for a frame whose code could not be read. */
uint32_t python_codes_unread(struct script_names *names);
