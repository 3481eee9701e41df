/* The line that asks for a search, a filter or a new value of a setting. */
#pragma once

#include "engine/engine.h"
#include "ui/keys.h"
#include "ui/line.h"

enum prompt_purpose {
	PROMPT_CLOSED,
	PROMPT_SEARCH,
	PROMPT_FILTER,
	PROMPT_PICK,
	PROMPT_SAVE,
	PROMPT_RESET,
	PROMPT_SETTING
};
enum prompt_outcome {
	PROMPT_UNCHANGED,
	PROMPT_EDITED,
	PROMPT_ACCEPTED,
	PROMPT_CANCELLED
};

enum {
	PROMPT_SIZE = 1024
};

struct prompt {
	enum prompt_purpose purpose;
	enum setting setting;
	const char *question;
	char text[PROMPT_SIZE];
	char before_time[PROMPT_SIZE]; /* what an answer that is only a time is added to */
	size_t cursor;		       /* in bytes */
	bool is_untouched;	       /* so typing replaces the text that it was opened with */
	bool was_refused;
	bool wants_completion; /* Tab came before the answer */
};

void prompt_open(struct prompt *prompt, enum prompt_purpose purpose, const char *question,
		 const char *text);
enum prompt_outcome prompt_press(struct prompt *prompt, int key);
/* Carries out a waiting Tab. Returns whether the text changed. */
bool prompt_complete(struct prompt *prompt, const struct completion *completion);
/* Whether the completion is about the text as it is now. */
bool prompt_is_answered(const struct prompt *prompt, const struct completion *completion);
/* Returns the column of the cursor. */
int prompt_draw(const struct prompt *prompt, struct line line);
