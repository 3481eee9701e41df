/* Two profiles side by side. Their functions are matched by name, since addresses change. */
#pragma once

#include "model/profile.h"

/* The samples of `after`, with those of `before` as the baseline. It points into neither. */
NEVER_NULL struct profile *diff_profiles(const struct profile *before, const struct profile *after);
