/* The ways in which a profile misleads, each with its remedy. */
#pragma once

#include "base/text.h"
#include "model/snapshot.h"

/* Each is short enough for a line of the header. */
text_list warnings_of(const struct snapshot *snapshot);
/* Those of them that hold for every view. */
text_list warnings_of_scope(const struct snapshot *snapshot);
