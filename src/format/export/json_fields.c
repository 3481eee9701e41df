#include "format/export/json_fields.h"

void put_text(json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, json_object_new_string(text));
}

void put_number(json_object *object, const char *key, uint64_t number)
{
	json_object_object_add(object, key, json_object_new_uint64(number));
}

void put_flag(json_object *object, const char *key, bool flag)
{
	json_object_object_add(object, key, json_object_new_boolean(flag));
}

void put_fraction(json_object *object, const char *key, double value)
{
	char digits[48];

	snprintf(digits, sizeof(digits), "%.4f", value);
	json_object_object_add(object, key, json_object_new_double_s(value, digits));
}

json_object *put_array(json_object *object, const char *key)
{
	json_object *array = json_object_new_array();

	json_object_object_add(object, key, array);
	return array;
}

void add_text(json_object *array, const char *text)
{
	json_object_array_add(array, json_object_new_string(text));
}

json_object *add_entry(json_object *array)
{
	json_object *entry = json_object_new_object();

	json_object_array_add(array, entry);
	return entry;
}

void put_integer(json_object *object, const char *key, uint64_t value, bool is_signed)
{
	json_object_object_add(object, key,
			       is_signed ? json_object_new_int64((int64_t)value)
					 : json_object_new_uint64(value));
}

void put_count_flags(json_object *row, const struct tree_node *node)
{
	put_flag(row, "estimated", node->flags & COUNT_ESTIMATED);
	put_flag(row, "partial", node->flags & COUNT_PARTIAL);
}

void put_path(json_object *row, const struct report *report, const struct tree_node *node)
{
	json_object *names = put_array(row, "path");
	u32_vec path = report_path(report, tree_index_of(report_tree(report), node));

	vec_foreach(step, &path)
		add_text(names, tree_at(report_tree(report), *step)->label);
	vec_free(&path);
}

void put_source(json_object *row, const struct tree_node *node)
{
	const struct function *function = node->function;

	if (function)
		put_text(row, "language", image_language(function->image));
	if (!function || !*function->file)
		return;
	put_text(row, "file", function->file);
	put_number(row, "line", tree_source_line(node));
}

void put_distribution(json_object *row, const struct timing *timing)
{
	json_object *markers = json_object_new_object(), *histogram = put_array(row, "histogram");
	timing_bar_vec bars = timing_bars(timing);
	uint64_t counts[MARKER_COUNT];

	timing_count_markers(timing, counts);
	for (size_t i = 0; i < MARKER_COUNT; i++)
		put_number(markers, (char[]){ TIMING_MARKERS[i], '\0' }, counts[i]);
	json_object_object_add(row, "markers", markers);
	vec_foreach(bar, &bars) {
		json_object *entry = add_entry(histogram);

		put_number(entry, "above_ns", bar->above);
		put_number(entry, "up_to_ns", bar->limit);
		put_number(entry, "calls", bar->calls);
	}
	vec_free(&bars);
}
