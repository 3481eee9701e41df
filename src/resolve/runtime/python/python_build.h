/* What a file says about the CPython in it. It takes a millisecond, so a new program is not missed.
 */
#pragma once

#include "bpf/shared_python.h"
#include "symbols/object_symbols.h"

/* Addresses are as linked. */
struct python_build {
	unsigned major,
		minor; /* 0 unless it has an interpreter; a `minor` of 0 is too old to tell */
	bool has_layout;
	struct python_layout layout;
	uint64_t runtime, code_type;
	struct code_span image;	       /* all that is loaded of the file */
	struct code_span loop;	       /* _PyEval_EvalFrameDefault */
	uint64_t loop_offset;	       /* in the file */
	uint64_t file_key, code_start; /* see python_key_of_file(); the key of a library is 0 */
	uint64_t in_cold_loop; /* an address in the part that the compiler has split off; or 0 */
};

struct python_build python_build_read(int fd);
