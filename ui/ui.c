#include "ui/ui.h"

#include "base/clock.h"
#include "base/stall.h"
#include "ui/dispatch.h"
#include "ui/picker.h"
#include "ui/questions.h"
#include "ui/screen.h"
#include "ui/timeline.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* Keys typed ahead wait this long at most for the snapshot that the one before asked for. */
#define TYPE_AHEAD_WAIT (250 * MILLISECOND)
/* A key's first frame waits this long for that snapshot, and then says that it is to come. */
#define ANSWER_WAIT (8 * MILLISECOND)

struct loop {
	struct ui ui;
	const struct ui_options *options;
	uint64_t message_serial;
	uint64_t last_key_time;
	struct key next_key;
	bool has_next_key, needs_drawing, has_chosen_pane, has_seen_slow_probe;
};

static bool same_query(const struct query *a, const struct query *b)
{
	return a->views == b->views && a->cumulative == b->cumulative && a->frozen == b->frozen &&
	       a->sort == b->sort && a->graph_sort == b->graph_sort && a->focus == b->focus &&
	       a->checks_tracing == b->checks_tracing && a->inverted == b->inverted &&
	       a->zoom.pid == b->zoom.pid && a->zoom.tid == b->zoom.tid &&
	       a->zoom.image == b->zoom.image && a->zoom.hide_kernel == b->zoom.hide_kernel &&
	       a->zoom.hide_user == b->zoom.hide_user &&
	       a->zoom.hide_native == b->zoom.hide_native &&
	       a->zoom.hide_idle == b->zoom.hide_idle && a->slow_call == b->slow_call &&
	       a->from == b->from && a->to == b->to && a->compared_from == b->compared_from &&
	       a->compared_to == b->compared_to && a->code_form == b->code_form &&
	       a->code_target == b->code_target;
}

/* Asks for just what is on screen. */
static void send_query(struct ui *ui)
{
	const enum pane_id shown[] = { ui->top_pane, PANE_GRAPH, PANE_PROBES };

	/* Stacks make the engine find inlined frames, which a recording should have too. */
	ui->query.views = ui->prompt.purpose == PROMPT_SAVE ? VIEW_BIT(VIEW_STACKS) : 0;
	for (size_t i = 0; i < ARRAY_SIZE(shown); i++)
		if (i || shown[i] == ui->focus || !ui_shows_one_pane(ui))
			ui->query.views |= VIEW_BIT(panes[shown[i]]->page(ui)->table->view);
	/* The other views of the probes pane do not have the probes themselves. */
	ui->query.views |= ui->focus == PANE_PROBES ? VIEW_BIT(VIEW_PROBES) : 0;
	ui->query.focus = ui->trail.count ? vec_last(&ui->trail)->function->id : 0;
	ui->query.code_target = ui->trail.count ? vec_last(&ui->trail)->target : 0;
	ui->query.checks_tracing |= ui->focus == PANE_GRAPH;
	if (!same_query(&ui->query, &ui->sent_query))
		ui->awaited = engine_query(ui->engine, &ui->query);
	ui->sent_query = ui->query;
}

/* Rows are indexes into the snapshot, so every page that can be reached must follow it. */
static void update_pages(struct ui *ui)
{
	static const struct tree nothing;

	for (enum pane_id id = 0; id < PANE_COUNT; id++) {
		struct page *page = panes[id]->page(ui);
		bool is_stale =
			id == PANE_SYMBOLS && ui->trail.count &&
			(ui->view->snapshot->focus != vec_last(&ui->trail)->function ||
			 ui->view->snapshot->query.code_target != vec_last(&ui->trail)->target ||
			 (page->table->view == VIEW_ANNOTATION && !ui->view->snapshot->code.name));

		tree_list_update(&page->list, is_stale || id == PANE_FLAME
						      ? &nothing
						      : page_tree(page, ui->view));
		if (page->table->behaviour && page->table->behaviour->update)
			page->table->behaviour->update(ui);
		else if (panes[id]->update && !is_stale)
			panes[id]->update(ui);
	}
}

static void catch_up(struct loop *loop)
{
	struct ui *ui = &loop->ui;

	if (prompt_complete(&ui->prompt, &ui->view->completion))
		engine_complete(ui->engine, ui->prompt.setting, ui->prompt.text);
	picker_update(ui);
	send_query(ui);
	update_pages(ui);
	loop->needs_drawing = true;
}

/* A file opens at the pane that it has data for, and shows all of its time. */
static void follow_feed(struct loop *loop, const struct engine_view *view)
{
	const struct status *statuses = view->snapshot->statuses;
	bool has_tracing = statuses[SOURCE_TRACING].state != STATE_OFF;
	struct ui *ui = &loop->ui;

	if (view->feed == FEED_FILE && (!ui->view || ui->view->feed != FEED_FILE))
		ui->query.cumulative = true;
	if (!view->is_live && !loop->has_chosen_pane &&
	    statuses[SOURCE_SAMPLING].state == STATE_OFF &&
	    (has_tracing || view->snapshot->probe_count)) {
		ui_focus(ui, has_tracing ? PANE_GRAPH : PANE_PROBES);
		loop->has_chosen_pane = true;
	}
	/* Whoever asks for slow calls wants to see them. */
	if (view->snapshot->probe_measures & MEASURE_SLOW && !loop->has_seen_slow_probe) {
		ui_show_slow_calls(ui);
		loop->has_chosen_pane = true;
	}
	loop->has_seen_slow_probe |= view->snapshot->probe_measures & MEASURE_SLOW;
	/* The other end says it on standard error too, which ssh writes over the screen. */
	if (ui->view && ui->view->feed == FEED_STREAM &&
	    view->snapshot->message_serial > loop->message_serial)
		terminal_resize();
}

static void take_view(struct loop *loop)
{
	struct ui *ui = &loop->ui;
	struct engine_view *view = engine_take_view(ui->engine);

	if (!view)
		return;
	follow_feed(loop, view);

	bool is_first = !ui->view, had_waits = ui->view && snapshot_has_waits(ui->view->snapshot);
	engine_view_free(ui->view);
	ui->view = view;
	if (had_waits != snapshot_has_waits(view->snapshot) &&
	    (ui->grouping == VIEW_SYMBOLS || ui->grouping == VIEW_WAITS))
		ui->grouping = ui_first_grouping(ui);
	timeline_follow(ui, is_first);
	if (view->snapshot->message_serial > loop->message_serial)
		ui_notify(ui, view->snapshot->message.level == MESSAGE_PROBLEM, "%s",
			  view->snapshot->message.text);
	loop->message_serial = view->snapshot->message_serial;
	question_follow_refusal(ui);
	ui->wants_to_quit |=
		loop->options->refresh_limit && view->refreshes >= loop->options->refresh_limit;
	catch_up(loop);
}

static bool awaits_code(const struct snapshot *snapshot)
{
	return snapshot->query.views & VIEW_BIT(VIEW_ANNOTATION) && !snapshot->code.name;
}

/* When a wait of this length after the last key ends; 0 if there is nothing to wait for. */
static uint64_t end_of_wait(const struct loop *loop, uint64_t length)
{
	const struct ui *ui = &loop->ui;
	uint64_t end = loop->last_key_time + length;

	if (!ui->view)
		return NEVER;
	return (ui_is_updating(ui) || ui->prompt.wants_completion ||
		awaits_code(ui->view->snapshot)) &&
			       clock_now() < end
		       ? end
		       : 0;
}

static void take_keys(struct loop *loop)
{
	while (loop->ui.view && !loop->ui.wants_to_quit &&
	       (loop->has_next_key = loop->has_next_key || key_read(&loop->next_key)) &&
	       (!end_of_wait(loop, TYPE_AHEAD_WAIT) ||
		dispatch_needs_no_rows(&loop->ui, loop->next_key))) {
		loop->has_next_key = false;
		loop->last_key_time = clock_now();
		dispatch_key(&loop->ui, loop->next_key);
		catch_up(loop);
	}
}

static void suspend(const struct loop *loop)
{
	engine_suspend(loop->ui.engine);
	terminal_suspend();
	engine_resume(loop->ui.engine);
}

static void take_signals(struct loop *loop)
{
	for (struct signalfd_siginfo info;
	     read(loop->options->signals, &info, sizeof(info)) == sizeof(info);) {
		if (info.ssi_signo == SIGTSTP)
			suspend(loop);
		else if (info.ssi_signo == SIGWINCH || info.ssi_signo == SIGCONT)
			terminal_resize();
		else
			loop->ui.wants_to_quit |= loop->options->on_signal(loop->options->context,
									   (int)info.ssi_signo);
		loop->needs_drawing = true;
	}
	/* Another size may have other panes. */
	if (loop->ui.view)
		send_query(&loop->ui);
}

static void run_once(struct loop *loop)
{
	enum {
		ENGINE,
		SIGNALS,
		INPUT,
		OUTPUT
	};
	uint64_t frame_time = loop->needs_drawing ? end_of_wait(loop, ANSWER_WAIT) : NEVER;
	uint64_t key_time = loop->has_next_key ? end_of_wait(loop, TYPE_AHEAD_WAIT) : NEVER;
	struct pollfd waits[] = {
		[ENGINE] = { engine_fd(loop->ui.engine), POLLIN, 0 },
		[SIGNALS] = { loop->options->signals, POLLIN, 0 },
		[INPUT] = { STDIN_FILENO, loop->ui.view && !loop->has_next_key ? POLLIN : 0, 0 },
		/* A terminal that is behind gets only the newest frame, when it has room. */
		[OUTPUT] = { STDOUT_FILENO, frame_time ? 0 : POLLOUT, 0 },
	};

	poll(waits, ARRAY_SIZE(waits),
	     clock_poll_timeout(MIN(loop->options->deadline, MIN(frame_time ?: NEVER, key_time))));
	if ((waits[INPUT].revents | waits[OUTPUT].revents) & (POLLHUP | POLLERR | POLLNVAL) ||
	    clock_now() >= loop->options->deadline) {
		loop->ui.wants_to_quit = true;
		return;
	}
	if (waits[SIGNALS].revents)
		take_signals(loop);
	if (waits[ENGINE].revents)
		take_view(loop);
	/* Room for a byte is not room for a frame. A key or a signal ends the wait for more. */
	stall_watch_begin((struct stall_watch){ { STDIN_FILENO, loop->options->signals },
						loop->options->deadline });
	take_keys(loop);
	if (waits[OUTPUT].revents && !end_of_wait(loop, ANSWER_WAIT) && !loop->ui.wants_to_quit) {
		screen_draw(&loop->ui);
		loop->needs_drawing = false;
	}
	if (stall_watch_end()) {
		terminal_resize();
		loop->needs_drawing = true;
	}
}

static void ui_free(struct ui *ui)
{
	for (size_t i = 0; i < VIEW_COUNT; i++)
		tree_list_free(&ui->pages[i].list);
	vec_foreach(crumb, &ui->trail) {
		tree_list_free(&crumb->page.list);
		free(crumb->name);
	}
	tree_list_free(&ui->processes.list);
	vec_free(&ui->trail);
	flame_free(&ui->flame);
	text_list_free(&ui->picker.choices);
	free(ui->last_roots);
	free(ui->search);
	free(ui->edited_probe);
	free(ui->zoom_label);
	free(ui->notice);
	engine_view_free(ui->view);
}

bool ui_run(struct engine *engine, const struct query *first_query,
	    const struct ui_options *options, struct error *error)
{
	struct loop loop = { .ui = { .engine = engine,
				     .events = options->events,
				     .query = *first_query,
				     .grouping = VIEW_SYMBOLS,
				     .processes = page_create(&processes_table) },
			     .options = options };
	const char *notice = NULL;

	if (!terminal_open(options->ascii, options->no_colour, &notice, error))
		return false;
	if (notice)
		engine_log(engine, MESSAGE_INFO, notice);
	loop.ui.query.names_waits = true;
	ui_focus(&loop.ui, options->opening == OPENING_GRAPH	? PANE_GRAPH
			   : options->opening == OPENING_PROBES ? PANE_PROBES
								: PANE_SYMBOLS);
	send_query(&loop.ui);
	while (!loop.ui.wants_to_quit)
		run_once(&loop);
	terminal_close();
	ui_free(&loop.ui);
	return true;
}
