/* The header of the screen and of reports. */
#pragma once

#include "model/snapshot.h"

struct fact {
	char *text;
	bool is_warning;
	bool starts_line;
	bool is_minor; /* a narrow screen leaves it to the help */
};

typedef VEC(struct fact) fact_vec;

/* What is being watched and how, what that costs, and what was lost. */
fact_vec facts_of(const struct snapshot *snapshot);
/* Why a file was written, if it has a trigger. That starts a line. */
void facts_add_trigger(fact_vec *facts, const struct snapshot *snapshot);
void facts_free(fact_vec *facts);
