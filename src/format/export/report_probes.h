/* The probes' views as text. */
#pragma once

#include "format/export/report.h"
#include "present/histogram.h"

void report_text_probes(const struct report *report);
void report_text_probed_calls(const struct report *report);
/* Frees it too. `subject` follows its title. */
void report_text_histogram(FILE *out, struct histogram histogram, const char *subject);
