/* What a prompt offers while the user types. */
#pragma once

#include "engine/live.h"

struct completion completion_make(struct live *live, const struct profile *profile,
				  enum setting setting, const char *text);
struct completion completion_copy(const struct completion *completion);
void completion_free(struct completion *completion);
