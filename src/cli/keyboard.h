/* Getting keys when standard input is a pipe. */
#pragma once

#include <stdbool.h>

/* Whether there is a terminal to draw on, whatever standard input is. */
bool keyboard_is_at_hand(void);
/* Makes the terminal our standard input. */
bool keyboard_take(void);
/* Makes any other reader of the terminal, such as the ssh that feeds us, leave our keys alone. */
void keyboard_dismiss_others(void);
