/* Slow calls and wakers, as the screen and the text reports word them. The caller frees each text.
 */
#pragma once

#include "base/text.h"
#include "model/snapshot.h"

#define NO_SLOW_PROBE "No probe with slow= is running"

/* "waiting for a lock in lookup, released by thread compactor in compact" */
NEVER_NULL char *slow_words_cause(const struct cause_figures *cause, bool is_of_sum);
/* "97% " and the longest cause. */
NEVER_NULL char *slow_words_reason(const struct slow_figures *figures);
/* "412 ms: " and that; or for a sum, its calls beside a normal one. */
NEVER_NULL char *slow_words_verdict(const struct slow_figures *figures);
/* Which call it was: its key and arguments, its thread and its time. */
NEVER_NULL char *slow_words_call(const struct tree_node *whole);
/* "thread compactor (4123)", or "a timer". */
NEVER_NULL char *slow_words_waker(const struct part_figures *part);
/* Its frames on one line, from the first in user code if it has any. */
NEVER_NULL char *slow_words_stack(const struct stack_figures *stack, const char *called_by);
/* A sentence for each way in which the list of slow calls is not whole. */
text_list slow_words_gaps(const struct snapshot *snapshot);
/* A key as it is written in a row: a string has quotes. */
NEVER_NULL char *slow_words_key(const char *key, bool is_number);
/* Why the list of slow calls is empty, with no full stop. */
NEVER_NULL char *slow_words_none(const struct snapshot *snapshot);
