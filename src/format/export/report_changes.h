/* What a diff adds to a report. Each does nothing in any other. */
#pragma once

#include "format/export/json_fields.h"

/* Prints the row's figures, or their titles if it is NULL. Returns whether this is a diff. */
bool report_text_changes(const struct report *report, const struct tree_node *node);
void put_changes(json_object *row, const struct report *report, const struct tree_node *node);
void put_diff_meta(json_object *meta, const struct report *report);
/* The fields that put_changes() writes. Those that came `first` keep their places in CSV. */
const char *report_change_columns(const struct report *report, bool first);
