/* The one table of exporters. Options, help, the manual page and completions feed from it. */
#pragma once

#include "format/export/report.h"

/* The second has no `write`: it prints /proc/profile itself, and not a view of a profile. */
extern const struct exporter text_exporter, readprofile_exporter;

/* Each is NULL if there is none. */
const struct exporter *exporter_named(const char *name);
const struct exporter *exporter_for_file(const char *path);
/* The caller frees these. */
text_list exporter_names(void);
NEVER_NULL char *exporter_endings(void); /* ".txt, .json or .csv" */
