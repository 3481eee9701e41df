#pragma once

#include "ui/state.h"

void dispatch_key(struct ui *ui, struct key key);
/* Whether the key does the same whatever the snapshot holds, and so need not wait for one. */
bool dispatch_needs_no_rows(const struct ui *ui, struct key key);
/* What the action would do to the selected row, in a word; NULL if it would do nothing there. */
const char *dispatch_label(struct ui *ui, enum action action);
