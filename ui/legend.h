/* What the columns, marks and header of the screen mean. */
#pragma once

#include "ui/state.h"

struct term {
	const char *name, *meaning;
};

typedef VEC(struct term) term_vec;

/* What the page in focus shows, in a sentence or two. */
const char *legend_of_page(struct ui *ui);
/* Its columns that are on the screen, and then its marks. */
term_vec legend_terms(struct ui *ui);
term_vec legend_of_header(void);
