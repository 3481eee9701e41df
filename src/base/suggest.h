/* Near matches for a name that was not found. */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum {
	SUGGESTION_COUNT = 3
};

/* Start with only `wanted` set. */
struct suggestions {
	const char *wanted;
	size_t count;
	struct {
		char name[120];
		size_t distance;
	} best[SUGGESTION_COUNT];
	char phrase[400];
};

void suggest_consider(struct suggestions *suggestions, const char *candidate);
/* "; did you mean a, b or c?", or "" if nothing came close. */
const char *suggest_phrase(struct suggestions *suggestions);
/* Whether the name is among these, which it frees. The error lists them all. */
bool suggest_among(text_list *names, const char *name, struct error *error);
