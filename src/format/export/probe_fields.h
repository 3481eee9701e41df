/* The fields of the views of probes, slow calls and wakers. */
#pragma once

#include "format/export/json_fields.h"

row_filler fill_probe_row, fill_probe_caller_row, fill_probed_call_row;
row_filler fill_slow_call_row, fill_slow_sum_row, fill_waker_row;
void put_probe_sum(json_object *row, const char *key, const struct probe *probe, uint64_t sum);
