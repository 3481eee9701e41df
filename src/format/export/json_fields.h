/* Writing the fields that the rows of many views have. */
#pragma once

#include "format/export/report.h"

#include <json.h>

/* Returns false for a row that has no object of its own. */
typedef bool row_filler(json_object *row, const struct report *report,
			const struct tree_node *node);

void put_text(json_object *object, const char *key, const char *text);
void put_number(json_object *object, const char *key, uint64_t number);
void put_flag(json_object *object, const char *key, bool flag);
void put_fraction(json_object *object, const char *key, double value);
json_object *put_array(json_object *object, const char *key);
void add_text(json_object *array, const char *text);
json_object *add_entry(json_object *array);
void put_integer(json_object *object, const char *key, uint64_t value, bool is_signed);
void put_count_flags(json_object *row, const struct tree_node *node);
void put_path(json_object *row, const struct report *report, const struct tree_node *node);
void put_source(json_object *row, const struct tree_node *node);
void put_distribution(json_object *row, const struct timing *timing);
