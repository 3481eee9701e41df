/* What can be changed while functop runs: how a change is asked for, and how things stand. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Each is set by an option or at a prompt. Nothing may rely on their order. */
enum setting {
	SETTING_PIDS,	  /* a list, or "all" */
	SETTING_CHILDREN, /* takes in those that were there first */
	SETTING_BUDGET,
	SETTING_EVENT, /* see linux/event_spec.h */

	SETTING_PROBE,	 /* adds one */
	SETTING_UNPROBE, /* removes one */
	SETTING_PAUSE_PROBE,
	SETTING_RESUME_PROBE,

	SETTING_USER_ROOT, /* adds one */
	SETTING_UNROOT,	   /* removes one */
	SETTING_EXPAND,	   /* probes the calls of a row of a user tree */
	SETTING_COLLAPSE,
	SETTING_CROSSING, /* kernel roots, for the processes that have called the user roots */

	SETTING_ROOTS,	   /* patterns, or "all" */
	SETTING_FUNCTIONS, /* switches to the flat tracer, with these patterns as the filter */
	SETTING_FILTER,
	SETTING_NOTRACE,
	SETTING_DEPTH,
	SETTING_THRESHOLD,
	SETTING_INTERRUPTS,
	SETTING_SLEEP_TIME,
	SETTING_NARROW,
	SETTING_TRACING,
	SETTING_COUNT
};

#define SETTING_BIT(setting) (UINT64_C(1) << (setting))

struct request {
	enum setting setting;
	const char *text;     /* as the user wrote it; "on" or "off" for a switch */
	const char *replaced; /* the probe that a new one takes the place of, or NULL */
	uint32_t path;	      /* of the row to expand or collapse */
};

struct setting_value {
	char *text;	 /* what a prompt starts with; may be NULL */
	text_list items; /* of a list */
	bool is_on;	 /* a switch is on, the budget has a limit, or the event is not CPU time */
};

struct listed_probe {
	char *function; /* IMAGE:FUNCTION */
	char *spec;
};

/* A zeroed one is that of a file. */
struct settings {
	struct setting_value values[SETTING_COUNT];
	VEC(struct listed_probe) probes;
	/* The probes that a name might have meant. A new serial is a new question. */
	text_list choices;
	uint64_t choice_serial;
};

/* Why a request could not be met. A new serial is a new refusal. */
struct refusal {
	uint64_t serial;
	struct error cause;
};

void settings_free(struct settings *settings);

/* What a prompt can say about its text before Enter is pressed. */
struct completion {
	enum setting setting;
	char *asked;	 /* NULL until there has been a question */
	char *completed; /* the text after Tab */
	text_list candidates;
	char *hint;
	bool is_problem;     /* the hint says why Enter would fail */
	bool is_provisional; /* a better answer is on its way */
};

struct completion completion_copy(const struct completion *completion);
void completion_free(struct completion *completion);
