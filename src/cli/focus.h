/* The function that `--symbol` means. */
#pragma once

#include "base/error.h"
#include "model/profile.h"
#include "model/query.h"

/*
 * Sets `query->focus` to the most sampled function of this name, which may lack its parameters or
 * end in `:LINE`. One that the query's zoom shows comes first. It says so if there are others.
 */
bool focus_find(const struct profile *profile, struct query *query, const char *name,
		struct error *error);
