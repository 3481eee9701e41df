/* The static probes of a file, which <sys/sdt.h> lists in a section of notes. */
#pragma once

#include "base/text.h"

struct static_probe {
	char *name;	 /* PROVIDER:NAME */
	char *arguments; /* operands of the assembler, such as "-4@%edi 8@16(%rbx)" */
	uint64_t address;
	uint64_t semaphore; /* of a counter that the program tests first; or 0 */
};

typedef VEC(struct static_probe) static_probe_vec;

/* One for each site. None unless `fd` is an ELF file of 64 bits. */
static_probe_vec static_probes_read(int fd);
void static_probes_free(static_probe_vec *probes);
/* The address of a variable that an operand names, or 0 if no table has just one of that name. */
uint64_t static_probes_find_variable(int fd, const char *name);
