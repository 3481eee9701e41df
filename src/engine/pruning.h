/* Keeps a long live session's memory level, by merging what has gone cold into [other]. */
#pragma once

#include "engine/history.h"
#include "engine/live.h"

/* Once a second, between two events. `history` may be NULL. For `is_patient` see pruner_is_due().
 */
void pruning_update(struct live *live, struct history *history, bool is_patient);
