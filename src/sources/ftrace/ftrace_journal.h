/*
 * The record of what tracefs held before we changed it, in a file that only root can read. It is
 * written before each change, so that we, our guardian or the next functop can put everything back.
 */
#pragma once

#include "base/error.h"

/* Locked for as long as anyone holds the descriptor. -1 on failure. */
int journal_create(struct error *error);
/* Notes a control's present value. Controls are put back in the reverse order. */
bool journal_save(int journal, int tracefs, const char *prefix, const char *control,
		  struct error *error);
/* Notes an instance that is about to be made. */
bool journal_save_instance(int journal, const char *prefix, struct error *error);
/* These bracket the time in which a running tracer is ours. At any other it is someone else's. */
bool journal_add_tracer(int journal, const char *prefix, struct error *error);
bool journal_remove_tracer(int journal, struct error *error);

/* Puts everything back and deletes the journal. On failure it stays, for another try. */
bool journal_restore(int journal, int tracefs, struct error *error);
/* Unhooks the tracer in a way that works while its owner holds the pipes open. */
void journal_unhook(int journal, int tracefs);
/* Restores the journals that nobody holds. Returns how many, or -1 on failure. */
int journal_repair_orphans(struct error *error);
/* Who is tracing the call graph, such as "functop (PID 42, started by ann)". The caller frees it.
 */
NEVER_NULL char *journal_describe_graph_user(void);
