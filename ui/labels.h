/* What each action would do just now, in a word or two. */
#pragma once

#include "ui/state.h"

/* NULL if it would do nothing to the selected row. */
const char *label_of(struct ui *ui, enum action action);
