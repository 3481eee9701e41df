#include "ui/sorting.h"

#include "ui/picker.h"

struct order {
	unsigned key;	  /* enum sort_key, or in the graph enum graph_sort */
	const char *name; /* NULL after the last */
};

static const struct order of_symbols[] = { { SORT_SELF, "self" },
					   { SORT_TOTAL, "total" },
					   { SORT_NAME, "name" },
					   { SORT_IMAGE, "image" },
					   { 0 } };
static const struct order of_images[] = {
	{ SORT_SELF, "self" }, { SORT_TOTAL, "total" }, { SORT_NAME, "name" }, { 0 }
};
static const struct order of_shares[] = { { SORT_SELF, "share" }, { SORT_NAME, "name" }, { 0 } };
static const struct order of_graph[] = { { GRAPH_BY_CALL_ORDER, "call order" },
					 { GRAPH_BY_TOTAL, "total time" },
					 { GRAPH_BY_MAX, "maximum" },
					 { GRAPH_BY_CALLS, "calls" },
					 { 0 } };

static const struct order *const orders[VIEW_COUNT] = {
	[VIEW_SYMBOLS] = of_symbols, [VIEW_IMAGES] = of_images, [VIEW_PROCESSES] = of_shares,
	[VIEW_THREADS] = of_shares,  [VIEW_WAITS] = of_shares,	[VIEW_GRAPH] = of_graph,
};

/* A key that the view does not have comes to the same as its first. */
static size_t present_place(const struct ui *ui, enum view view)
{
	for (size_t i = 0; orders[view][i].name; i++)
		if (orders[view][i].key == (view == VIEW_GRAPH ? (unsigned)ui->query.graph_sort
							       : (unsigned)ui->query.sort))
			return i;
	return 0;
}

static enum action take_order(struct ui *ui, size_t place)
{
	enum view view = ui_page(ui)->table->view;

	/* The page may have changed while the list was open. */
	for (size_t i = 0; orders[view] && orders[view][i].name; i++) {
		if (i == place && view == VIEW_GRAPH)
			ui->query.graph_sort = orders[view][i].key;
		else if (i == place)
			ui->query.sort = orders[view][i].key;
	}
	return ACTION_NONE;
}

bool sorting_is_possible(struct ui *ui)
{
	return orders[ui_page(ui)->table->view];
}

void sorting_act(struct ui *ui, enum action action)
{
	enum view view = ui_page(ui)->table->view;
	text_list names = { 0 };

	if (!orders[view]) {
		ui_notify(ui, false, "this view has only one order");
		return;
	}
	for (const struct order *order = orders[view]; order->name; order++)
		text_list_add(&names, order->name);
	if (action == ACTION_SORT_MENU) {
		picker_open(ui, "Sort by", names, present_place(ui, view), take_order);
		return;
	}

	size_t next = present_place(ui, view) + 1;
	take_order(ui, next < names.count ? next : 0);
	text_list_free(&names);
}

void title_add_order(const struct ui *ui, enum view view, text_buffer *title)
{
	if (orders[view] && present_place(ui, view))
		text_append_item(title, "sorted by %s", orders[view][present_place(ui, view)].name);
}
