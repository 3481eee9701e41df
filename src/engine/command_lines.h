/* A server keeps changing the command lines of its workers, so a live list reads them again. */
#pragma once

#include "model/snapshot.h"
#include "resolve/process_table.h"

/* For the first rows of the snapshot's list of processes. The rest keep what was first seen. */
void command_lines_refresh(struct snapshot *snapshot, const struct process_table *processes);
