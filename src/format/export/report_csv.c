/* RFC 4180, but with Unix line ends. */
#include "format/export/report_fields.h"

/*
 * A spreadsheet runs a cell that starts like a formula, quoted or not, and some split cells at
 * semicolons too. An apostrophe in front makes it text.
 */
static void print_text(FILE *out, const char *text)
{
	bool is_quoted = strpbrk(text, ",\";"), starts_cell = true;

	fputs(is_quoted ? "\"" : "", out);
	for (; *text; text++) {
		const char *first = starts_cell ? text + strspn(text, " \"") : "";

		if (*first && strchr("=+-@", *first))
			fputc('\'', out);
		if (*text == '"')
			fputc('"', out);
		fputc(*text, out);
		starts_cell = *text == ';';
	}
	fputs(is_quoted ? "\"" : "", out);
}

static bool is_list_of_names(json_object *value)
{
	return json_object_is_type(value, json_type_array) &&
	       json_object_is_type(json_object_array_get_idx(value, 0), json_type_string);
}

/* As in folded stacks: joined by semicolons, of which a name may then have none. */
static void print_names(FILE *out, json_object *names)
{
	text_buffer joined = { 0 };

	for (size_t i = 0; i < json_object_array_length(names); i++) {
		if (i)
			vec_push(&joined, ';');
		for (const char *at = json_object_get_string(json_object_array_get_idx(names, i));
		     at && *at; at++)
			vec_push(&joined, (char)(*at == ';' ? ':' : *at));
	}
	vec_push(&joined, '\0');
	print_text(out, joined.items);
	vec_free(&joined);
}

static void print_cell(FILE *out, json_object *value)
{
	if (json_object_is_type(value, json_type_string))
		print_text(out, json_object_get_string(value));
	else if (is_list_of_names(value))
		print_names(out, value);
	else if (json_object_is_type(value, json_type_array) ||
		 json_object_is_type(value, json_type_object))
		print_text(out, report_json_text(value));
	else if (value)
		fputs(report_json_text(value), out);
}

static void write_csv(const struct report *report)
{
	text_list columns = report_columns(report);
	char *heading = text_list_join(&columns, ",");
	json_object *fields;

	fprintf(report->out, "%s\n", heading);
	free(heading);
	for (uint32_t row = 0; (fields = report_next_fields(report, &row));) {
		vec_foreach(column, &columns) {
			print_cell(report->out, json_object_object_get(fields, *column));
			fputc(column == vec_last(&columns) ? '\n' : ',', report->out);
		}
		json_object_put(fields);
	}
	text_list_free(&columns);
}

const struct exporter csv_exporter = { "csv", { ".csv" }, .write = write_csv };
