#include "sources/user_graph/user_paths.h"

#include "model/probe_totals.h"
#include "session/uprobes/probe_set.h"

enum {
	LINES_SHOWN = 3,
	SHED_CALLS_SHOWN = 5,
};

struct counted_path {
	uint64_t key, parent; /* the root has none */
	uint32_t call, pid;
	const struct callee *callee; /* of an indirect call, once it is named */
	struct user_row *row;
	struct probe_totals unreported; /* its sum is the self time */
	bool is_forgotten;
};

static void learn_path(void *context, const struct record *record)
{
	struct user_paths *paths = context;
	const struct counted_as *as = &record->sample.counted;
	const struct numbers target = record->sample.user_frames;
	struct map_entry *known = map_insert(&paths->keys, as->key);

	if (known->pointer)
		return;
	known->pointer = xmemdup(
		&(struct counted_path){ as->key, as->parent, .call = as->call, .pid = record->pid },
		sizeof(struct counted_path));
	if (!as->parent && as->is_in_scope && !u32_vec_has(&paths->pids, record->pid))
		vec_push(&paths->pids, record->pid);
	if (!as->call || as->call > paths->calls.count || paths->calls.items[as->call - 1]->callee)
		return;

	const struct code_region *region =
		target.count ? address_space_find(paths->session->resolver.current->space,
						  target.items[0])
			     : NULL;
	struct call_link link = { as->call, as->key, .file = { .fd = -1, .root = -1 } };
	if (region && region->file) {
		link.file = code_file_of(region->file);
		link.offset = target.items[0] - region->start + region->offset;
	}
	vec_push(&paths->new_links, link);
}

static void count_path(void *context, uint64_t key, const struct probe_hits *news)
{
	struct user_paths *paths = context;
	struct counted_path *path = map_pointer(&paths->keys, key);

	if (!path) {
		paths->dropped += news->calls;
		paths->new_doubts |= DOUBT_UNSTORED;
		return;
	}
	paths->new_doubts |= news->flags & COUNT_UNBUCKETED ? DOUBT_UNBUCKETED : 0;
	probe_totals_add(&path->unreported, news);
	paths->has_news = true;
}

static void forget_path(void *context, uint64_t key)
{
	struct user_paths *paths = context;
	struct counted_path *path = map_pointer(&paths->keys, key);

	if (!path)
		return;
	path->is_forgotten = true;
	/* A root's key goes only with its process. */
	if (!path->parent)
		vec_remove(&paths->pids, path->pid);
}

static void drop_keys(struct user_paths *paths)
{
	map_foreach(entry, &paths->keys)
		probe_totals_free(&((struct counted_path *)entry->pointer)->unreported);
	map_free_pointers(&paths->keys);
	stack_counts_remove_owner(paths->session->counts, paths->serial);
	paths->has_news = paths->is_too_deep = paths->lacks_callees = false;
}

uint32_t user_paths_restart(struct user_paths *paths)
{
	drop_keys(paths);
	map_free(&paths->late);
	map_foreach(entry, &paths->rows)
		((struct user_row *)entry->pointer)->is_partial = false;
	return paths->serial = stack_counts_add_owner(
		       paths->session->counts,
		       (struct count_owner){ paths, .is_timed = true, .has_clock = true,
					     .learn_key = learn_path, .count_key = count_path,
					     .forget_key = forget_path });
}

void user_paths_name(struct user_paths *paths, const struct call_link *link)
{
	struct counted_path *path = map_pointer(&paths->keys, link->key);

	if (path)
		path->callee = link->callee;
}

static uint32_t function_of(const struct user_paths *paths, const struct callee *callee)
{
	return session_function(paths->session, callee->file, callee->address, callee->name);
}

static struct user_row *make_row(struct user_paths *paths, const struct counted_path *path,
				 const struct user_row *parent)
{
	const struct call_site *call = path->call && path->call <= paths->calls.count
					       ? paths->calls.items[path->call - 1]
					       : NULL;
	const struct callee *callee = !parent ? paths->root : !call ? NULL : call->callee ?: path->callee;

	if (!callee)
		return NULL;

	uint32_t id = emit_call_path(&paths->session->emitter, parent ? parent->path : 0,
				     function_of(paths, callee));
	struct map_entry *known = map_insert(&paths->rows, id);
	if (!known->pointer)
		known->pointer = xmemdup(&(struct user_row){ id, parent ? parent->path : 0,
							     parent ? parent->depth + 1 : 0,
							     .callee = callee },
					 sizeof(struct user_row));

	struct user_row *row = known->pointer;
	row->is_partial |= parent && map_find(&paths->late, (uintptr_t)parent->callee);
	if (call && *call->line && !text_list_has(&row->lines, call->line))
		text_list_add(&row->lines, call->line);
	return row;
}

/* NULL until it and all above it have arrived and been named. */
static const struct user_row *row_of(struct user_paths *paths, uint64_t key)
{
	struct counted_path *chain[GRAPH_MAX_DEPTH + 1];
	const struct user_row *row = NULL;
	size_t count = 0;

	for (; key && !row; key = chain[count++]->parent) {
		if (count == ARRAY_SIZE(chain) || !(chain[count] = map_pointer(&paths->keys, key)))
			return NULL;
		row = chain[count]->row;
	}
	for (count -= row != NULL; count--;)
		if (!(row = chain[count]->row = make_row(paths, chain[count], row)))
			break;
	return row;
}

/* Such as "server.c:120,135". */
static char *describe_lines(const text_list *lines)
{
	text_buffer text = { 0 };

	for (size_t i = 0; i < MIN(lines->count, LINES_SHOWN); i++) {
		const char *line = lines->items[i], *number = strrchr(line, ':') + 1;
		bool is_same_file =
			i && !strncmp(line, lines->items[i - 1], (size_t)(number - line));

		text_append(&text, "%s%s",
			    !i		   ? ""
			    : is_same_file ? ","
					   : " ",
			    is_same_file ? number : line);
	}
	text_append(&text, "%s", lines->count > LINES_SHOWN ? ",..." : "");
	return text_finish(&text);
}

static void emit_timing(struct user_paths *paths, struct counted_path *path, uint64_t time,
			double factor)
{
	struct probe_totals *totals = &path->unreported;
	const struct user_row *row = path->row;
	bool is_open =
		row->depth < paths->depth && map_find(&paths->expanded, (uintptr_t)row->callee);
	char *lines = describe_lines(&row->lines);

	paths->is_too_deep |= row->depth == GRAPH_MAX_DEPTH && row->callee->makes_calls;
	totals->timing.self = totals->sum;
	if (factor > 1)
		probe_totals_scale(totals, factor, false);

	struct path_timing event = timing_as_event(&totals->timing, row->path);
	event.flags |=
		COUNT_IN_USER_CODE |
		(row->is_partial || (row->depth && paths->lacks_callees) ? COUNT_PARTIAL : 0) |
		(row->callee->makes_calls && !is_open ? COUNT_UNOPENED : 0);
	event.entries = totals->calls;
	event.order = path->call;
	event.lines = lines;
	event.system_call = row->callee->system_call ?: "";
	emit(&paths->session->emitter,
	     (struct event){ EVENT_PATH_TIMING, time, .path_timing = event });
	probe_totals_free(totals);
	*totals = (struct probe_totals){ 0 };
	free(lines);
}

/* Fails while one of its paths is not known. */
static bool emit_slow_call(struct user_paths *paths, struct graph_log *log)
{
	struct emitter *emitter = &paths->session->emitter;
	u64_vec steps = { 0 };
	bool is_known = log->step_count;

	for (size_t i = 0; is_known && i < MIN(log->step_count, GRAPH_MAX_STEPS); i++) {
		const struct graph_step *step = &log->steps[i];
		const struct user_row *row = row_of(paths, step->path);

		if (!(is_known = row))
			break;
		vec_append(&steps,
			   ((uint64_t[STEP_FIELDS]){ function_of(paths, row->callee), row->depth,
						     (uint64_t)MAX((int64_t)step->start, 0),
						     step->duration, step->self }),
			   STEP_FIELDS);
	}
	log->comm[sizeof(log->comm) - 1] = '\0';
	if (is_known)
		emit(emitter, (struct event){ EVENT_KEPT_CALL, emitter_time(emitter, log->time),
					      .kept_call = { log->tid,
							     log->cpu,
							     log->is_partial ? COUNT_PARTIAL : 0,
							     log->comm,
							     { steps.items, steps.count } } });
	vec_free(&steps);
	return is_known;
}

static struct graph_log *slow_call_at(const struct user_paths *paths, size_t index)
{
	return &paths->session->programs->loader
			->slow_calls[(paths->slow_calls - 1) * GRAPH_SLOW_SLOTS + index];
}

static void emit_slow_calls(struct user_paths *paths)
{
	struct graph_log *copy = xmalloc(sizeof(*copy));

	for (size_t i = 0; i < GRAPH_SLOW_SLOTS; i++) {
		struct graph_log *slot = slow_call_at(paths, i);

		if (slot->sequence == paths->slow_sequences[i] ||
		    !bpf_copy_if_settled(copy, slot, sizeof(*copy)) ||
		    copy->owner != paths->serial || !emit_slow_call(paths, copy))
			continue;
		paths->slow_sequences[i] = copy->sequence;
		/* Else a slow call of last week would keep out today's. */
		if (paths->session->config->keeps_only_recent && slot->sequence == copy->sequence)
			slot->owner = 0;
	}
	free(copy);
}

static int by_call(const void *left, const void *right)
{
	const struct counted_path *const *a = left, *const *b = right;

	return COMPARE((*a)->call, (*b)->call);
}

void user_paths_flush(struct user_paths *paths, uint64_t time, double factor)
{
	VEC(struct counted_path *) ordered = { 0 };

	/* Rows show in the order in which they are defined, so follow the code. */
	map_foreach(entry, &paths->keys)
		vec_push(&ordered, entry->pointer);
	vec_sort(&ordered, by_call);
	vec_foreach(each, &ordered)
		row_of(paths, (*each)->key);
	emit_slow_calls(paths);
	vec_foreach(each, &ordered) {
		struct counted_path *path = *each;
		bool has_news = path->unreported.calls || path->unreported.timing.calls ||
				path->unreported.timing.buckets.count;

		if (path->row && !path->row->is_partial && map_find(&paths->shed, path->call))
			has_news = path->row->is_partial = true;
		has_news |= paths->lacks_callees && path->row && path->row->depth;
		if (has_news && path->row)
			emit_timing(paths, path, time, factor);
		if (!path->is_forgotten)
			continue;
		paths->dropped += path->unreported.calls;
		probe_totals_free(&path->unreported);
		map_remove(&paths->keys, path->key);
		free(path);
	}
	emit_loss(&paths->session->emitter, time, LOSS_CALLS, paths->dropped);
	paths->dropped = 0;
	paths->has_news = false;
	vec_free(&ordered);
}

char *user_paths_describe_shed(const struct user_paths *paths)
{
	text_buffer calls = { 0 };
	size_t count = 0;

	vec_foreach(each, &paths->calls) {
		const struct call_site *call = *each;

		if (map_find(&paths->shed, call->number) && count++ < SHED_CALLS_SHOWN)
			text_append_item(&calls, "%s%s%s",
					 call->callee ? call->callee->name : "an indirect call",
					 *call->line ? " at " : "", call->line);
	}
	if (count > SHED_CALLS_SHOWN)
		text_append(&calls, " and %zu more", count - SHED_CALLS_SHOWN);

	char *text = count ? xasprintf("to keep to the budget, these calls %s, and count as their "
				       "caller's own time: %s",
				       paths->is_shedding_over ? "were left out for a moment"
							       : "are no longer probed",
				       calls.items)
			   : NULL;
	vec_free(&calls);
	return text;
}

bool user_paths_would_keep(const struct user_paths *paths, uint64_t duration)
{
	size_t slower = 0;

	for (size_t i = 0; i < GRAPH_SLOW_SLOTS; i++)
		slower += slow_call_at(paths, i)->owner == paths->serial &&
			  slow_call_at(paths, i)->steps[0].duration >= duration;
	return slower < GRAPH_KEPT_CALLS;
}

void user_paths_forget_shedding(struct user_paths *paths)
{
	if (!paths->is_shedding_over)
		return;
	map_foreach(entry, &paths->keys) {
		const struct counted_path *path = entry->pointer;

		if (path->row && map_find(&paths->shed, path->call))
			path->row->is_partial = false;
	}
	map_free(&paths->shed);
	paths->is_shedding_over = false;
}

void user_paths_forget_slow_calls(struct user_paths *paths)
{
	for (size_t i = 0; paths->slow_calls && i < GRAPH_SLOW_SLOTS; i++)
		slow_call_at(paths, i)->owner = 0;
}

void user_paths_free(struct user_paths *paths)
{
	drop_keys(paths);
	map_foreach(entry, &paths->rows)
		text_list_free(&((struct user_row *)entry->pointer)->lines);
	map_free_pointers(&paths->rows);
	vec_foreach(link, &paths->new_links)
		code_file_close(&link->file);
	vec_free(&paths->new_links);
	map_free(&paths->expanded);
	map_free(&paths->late);
	map_free(&paths->shed);
	vec_free(&paths->calls);
	vec_free(&paths->pids);
}
