/* The text of the views of slow calls and of wakers. */
#pragma once

#include "format/export/report.h"

void report_text_slow_calls(const struct report *report);
void report_text_wakers(const struct report *report);
