#pragma once

#include "ui/state.h"

void dispatch_key(struct ui *ui, struct key key);
/* Whether the key does the same whatever the snapshot holds, and so need not wait for one. */
bool dispatch_needs_no_rows(const struct ui *ui, struct key key);
