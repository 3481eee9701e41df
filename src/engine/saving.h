/* Writes what the screen holds to a new file, without making the model thread wait for a disk. */
#pragma once

#include "engine/history.h"
#include "format/export/report.h"
#include "session/core.h"

/* Each says in a message how it went. */
void saving_record(struct core *core, struct history *history, const char *path);
void saving_export(struct core *core, const struct report_format *format, struct report report,
		   const char *path);
