/* F2: every setting with its present value, so that nobody has to know its key. */
#pragma once

#include "ui/state.h"

void setup_menu_open(struct ui *ui);
