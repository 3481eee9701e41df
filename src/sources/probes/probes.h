/* The user's probes: finds their functions, and adds, edits, pauses and removes them. */
#pragma once

#include "session/source.h"

extern const struct source_ops probes_source;
