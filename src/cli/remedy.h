/* The command that gives functop the capabilities that it lacks. */
#pragma once

#include "linux/capabilities.h"

struct remedy {
	uint64_t held, lacking;
};

/* Returns the command that adds these to those held, or NULL if none is lacking. */
char *remedy_add(struct remedy *remedy, uint64_t needed);
/* The one command for all that was added, if anything was. */
void remedy_print(const struct remedy *remedy);
