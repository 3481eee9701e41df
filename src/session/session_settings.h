/* The settings that belong to no one source: the scope and the budget. */
#pragma once

#include "session/source.h"

extern const struct source_ops session_settings;
