/* Gathers what a prompt offers while the user types. */
#pragma once

#include "model/setting.h"
#include "session/session.h"

struct offers {
	struct completion completion;
	const char *text;
	const char *word; /* the end of the text, which is being completed */
	char *common;	  /* what all replacements start with */
};

struct offers offers_start(enum setting setting, const char *text);
struct completion offers_finish(struct offers *offers);

void offer(struct offers *offers, const char *replacement, const char *shown);
void offer_if_prefix(struct offers *offers, const char *name);
/* Takes the whole text for [IMAGE:]FUNCTION, since such a name may have spaces and commas in it. */
void offer_user_functions(struct offers *offers, const struct session *session);
PRINTF_LIKE(3, 4) void offers_hint(struct offers *offers, bool is_problem, const char *format, ...);
/* Whether a watched program is known to have a function of this name, and the kernel is not. */
bool session_has_only_user_function(const struct session *session, const char *name);
