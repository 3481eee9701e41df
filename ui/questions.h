/* The prompts behind the keys that change the kernel, filled in from the selected row. */
#pragma once

#include "ui/state.h"

/* Returns false for an action that asks nothing. */
bool question_ask(struct ui *ui, enum action action);
/* Asks the engine what it would say to the text as it is now. */
void question_edited(struct ui *ui);
/* Sends the prompt's text to the engine, and turns to the pane that will show the result. */
void question_answer(struct ui *ui);
/* The kernel functions that the selected row of a user tree enters, unless they are traced; or
 * NULL. */
const char *question_system_call(struct ui *ui);
/* After each new view: opens the prompt again if its answer has been refused. */
void question_follow_refusal(struct ui *ui);
