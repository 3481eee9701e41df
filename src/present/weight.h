/* The units of a profile, and its amounts as people read them. */
#pragma once

#include "base/units.h"
#include "model/event.h"

struct unit_names {
	const char *noun;    /* in a sentence */
	const char *heading; /* of a column of amounts */
	const char *calls;   /* what was counted beside the amounts, or NULL */
	const char *calls_heading;
};

const struct unit_names *weight_names(enum weight_unit unit);
struct figure weight_amount(enum weight_unit unit, uint64_t amount); /* 1,234 or 2.5 MiB */
struct figure weight_phrase(enum weight_unit unit, uint64_t amount); /* 1,234 samples or 6.1 ms */
