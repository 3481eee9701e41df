/*
 * The right to use a part of tracefs: a private instance where the kernel allows, and else the top
 * level if nobody else is using it. Everything that may change is in the journal before it does.
 */
#pragma once

#include "sources/ftrace/ftrace_guardian.h"

enum ftrace_tracer {
	TRACER_GRAPH,
	TRACER_FUNCTION
};

struct ftrace_claim {
	enum ftrace_tracer tracer;
	bool as_text; /* we read trace_pipe, not the binary pages */
	int tracefs, journal;
	char prefix[64]; /* of our instance, or "" */
	struct guardian guardian;
};

/* Says what is missing, without changing anything. */
bool ftrace_check_support(int tracefs, enum ftrace_tracer tracer, struct error *error);
/* Says who is in the way of a call graph, without changing anything. */
bool ftrace_check_graph_is_free(int tracefs, struct error *error);

/* On failure, tracefs is as it was. */
struct ftrace_claim *ftrace_claim(enum ftrace_tracer tracer, bool as_text, struct error *error);
/* Writes a control in our instance, or at the top level if it exists only there. */
bool ftrace_set(const struct ftrace_claim *claim, const char *control, const char *value,
		struct error *error);
/* For when the guardian has been killed. */
bool ftrace_replace_guardian(struct ftrace_claim *claim, struct error *error);
/* Puts everything back and frees the claim, whose pipes must be closed. Takes NULL. */
bool ftrace_release(struct ftrace_claim *claim, struct error *error);
