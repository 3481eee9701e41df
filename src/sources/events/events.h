/* The event that the profile is weighted by: changes it, and runs those that BPF programs count. */
#pragma once

#include "session/source.h"

extern const struct source_ops events_source;
