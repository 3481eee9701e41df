/* The rows of each view as named fields. JSON and CSV are two ways to write them. */
#pragma once

#include "format/export/report.h"

#include <json.h>

/* The names of the fields that the report's rows may have. */
text_list report_columns(const struct report *report);
/* The fields of the row after `*row`, which starts at 0; NULL at the end. The caller puts them. */
json_object *report_next_fields(const struct report *report, uint32_t *row);
json_object *report_meta(const struct report *report);
/* On one line. It lasts as long as the object. */
const char *report_json_text(json_object *object);
