#include "format/export/report_fields.h"

static void write_json(const struct report *report)
{
	json_object *fields = report_meta(report);
	const char *separator = "";

	/* A row at a time, so that a large report is never all in memory. */
	fprintf(report->out, "{\"meta\":%s,\n\"rows\":[", report_json_text(fields));
	json_object_put(fields);
	for (uint32_t row = 0; (fields = report_next_fields(report, &row)); separator = ",") {
		fprintf(report->out, "%s\n%s", separator, report_json_text(fields));
		json_object_put(fields);
	}
	fputs("\n]}\n", report->out);
}

const struct exporter json_exporter = {
	"json", { ".json" }, .write = write_json, .tells_of_losses = true
};
