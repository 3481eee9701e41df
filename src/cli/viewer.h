/* The screen on a file or a diff. To show another of its events, the file is read again. */
#pragma once

#include "cli/load.h"
#include "ui/ui.h"

bool viewer_is_wanted(const struct options *options);
/* Calls `load_and_show`, and again with each event that the user chooses. Returns its last status.
 */
int viewer_run(struct options *options, int (*load_and_show)(struct options *, struct ui_events *));
/* Lets the user choose among the events of a file that has been read. */
void viewer_offer_events(struct ui_events *events, const struct load *load);
/* Ends the engine. `notes` may be NULL. */
int viewer_show(struct ui_events *events, const struct options *options, struct engine *engine,
		const text_list *notes);
