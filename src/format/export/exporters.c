#include "format/export/exporters.h"

extern const struct exporter json_exporter, csv_exporter, folded_exporter, svg_exporter,
	pprof_exporter, firefox_exporter;
const struct exporter readprofile_exporter = { .name = "readprofile" };

/* packaging/fill.awk takes the name of each from that of its variable. */
static const struct exporter *const exporters[] = {
	&text_exporter, &json_exporter,	 &csv_exporter,	    &folded_exporter,
	&svg_exporter,	&pprof_exporter, &firefox_exporter, &readprofile_exporter,
};

const struct exporter *exporter_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(exporters); i++)
		if (!strcmp(exporters[i]->name, name))
			return exporters[i];
	return NULL;
}

const struct exporter *exporter_for_file(const char *path)
{
	/* From the end, so that .firefox.json comes before .json. */
	for (size_t i = ARRAY_SIZE(exporters); i--;)
		for (size_t j = 0; j < ARRAY_SIZE(exporters[i]->endings); j++)
			if (exporters[i]->endings[j] &&
			    text_ends_with(path, exporters[i]->endings[j]))
				return exporters[i];
	return NULL;
}

text_list exporter_names(void)
{
	text_list names = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(exporters); i++)
		text_list_add(&names, exporters[i]->name);
	return names;
}

char *exporter_endings(void)
{
	text_list endings = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(exporters); i++)
		if (exporters[i]->endings[0])
			text_list_add(&endings, exporters[i]->endings[0]);
	return text_list_phrase(&endings, " or ");
}
