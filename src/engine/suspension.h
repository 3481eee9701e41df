/* Takes all that costs time out of the kernel while functop is stopped. Not for the model thread.
 */
#pragma once

#include "engine/live.h"

/* Returns when tracefs is as it was found and every BPF program is detached. */
void suspension_begin(struct live *live);
/* The sources go on, and their counts are marked as too low. */
void suspension_end(struct live *live);
