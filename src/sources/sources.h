#pragma once

#include "session/source.h"

/* Every source of a live session, up to a NULL. Each comes after those that it uses. */
extern const struct source_ops *const source_table[];
