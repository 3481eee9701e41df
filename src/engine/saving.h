/* Writes what the screen holds to a new file, without making the model thread wait for a disk. */
#pragma once

#include "engine/history.h"
#include "format/export/exporters.h"
#include "session/session.h"

extern const struct job_queue saving_queue;

/* Each says in a message how it went. */
void saving_record(struct session *session, struct history *history, const char *path);
/* Takes over the report's snapshot. */
void saving_export(struct session *session, const struct exporter *format, struct report report,
		   const char *path);
