#pragma once

#include <stdbool.h>

/*
 * Blocks every signal that would end or stop us, apart from faults and those that we were told to
 * ignore, and returns a signalfd for them. So each way out runs the same clean-up.
 */
int signals_capture(bool with_terminal);
/* Before that: has it take this signal even if we were told to ignore it. */
void signals_heed(int number);
/* The next one, or 0. `*from_terminal` says whether the kernel sent it for a key. */
int signals_next(int signals, bool *from_terminal);
/* Another signalfd, for SIGINT and SIGTERM alone. */
int signals_interrupt(void);
