/* The command that gives functop the capabilities that it lacks. */
#pragma once

#include <linux/capability.h>
#include <stdint.h>

#define CAPABILITY(name) (UINT64_C(1) << CAP_##name)

struct remedy {
	uint64_t held, lacking;
};

struct remedy remedy_begin(void);
/* Returns the command that adds these to those held, or NULL if none is lacking. */
char *remedy_add(struct remedy *remedy, uint64_t needed);
/* The one command for all that was added, if anything was. */
void remedy_print(const struct remedy *remedy);
