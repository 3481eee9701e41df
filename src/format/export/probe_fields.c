/* Field names and types here are a promise to scripts: add to them, never change them. */
#include "format/export/probe_fields.h"

#include "model/thread_states.h"
#include "present/probe_figures.h"
#include "present/slow_words.h"

#include <math.h>

static json_object *real_number(double value, bool is_float)
{
	return isfinite(value) ? json_object_new_double_s(value, units_real(value, is_float).text)
			       : NULL;
}

/* `key` is NULL without `by=`. */
static void put_key(json_object *row, const char *key, bool is_number)
{
	json_object *number = key && is_number ? json_tokener_parse(key) : NULL;

	if (json_object_is_type(number, json_type_int) ||
	    json_object_is_type(number, json_type_double)) {
		json_object_object_add(row, "key", number);
		return;
	}
	json_object_put(number);
	json_object_object_add(row, "key", key ? json_object_new_string(key) : NULL);
}

static void put_buckets(json_object *row, const char *key, const bucket_vec *buckets,
			bool is_signed, uint64_t exact_below)
{
	bucket_vec ordered = value_buckets_in_order(buckets, is_signed);
	json_object *array = put_array(row, key);

	vec_foreach(bucket, &ordered) {
		json_object *entry = add_entry(array);
		uint64_t range[2];

		value_bucket_range(bucket->value, is_signed, exact_below, range);
		put_integer(entry, "from", range[0], is_signed);
		put_integer(entry, "to", range[1], is_signed);
		put_number(entry, "calls", bucket->calls);
	}
	vec_free(&ordered);
}

void put_probe_sum(json_object *row, const char *key, const struct probe *probe, uint64_t sum)
{
	if (probe->measures & MEASURE_SUM)
		put_integer(row, key, sum, probe->measures & MEASURE_SUM_IS_SIGNED);
	else
		json_object_object_add(
			row, key,
			probe->measures & MEASURE_REAL_SUM
				? real_number((double)(int64_t)sum / REAL_SUM_SCALE, false)
				: NULL);
}

static void put_probe_figures(json_object *row, const struct tree_node *node)
{
	const struct probe_totals *totals = &node->probe->totals;
	const struct probe *probe = &node->probe->probe;

	put_number(row, "calls", node->calls);
	put_probe_sum(row, "sum", probe, totals->sum);
	if (node->probe->key)
		put_key(row, node->probe->key->name, node->probe->key->flags & FUNCTION_NUMBER);
	put_text(row, "spec", probe->spec);
	put_count_flags(row, node);
	if (probe->measures & MEASURE_HIST)
		put_buckets(row, "values", &totals->values,
			    probe->measures & MEASURE_HIST_IS_SIGNED, 0);
	if (probe->measures & MEASURE_TIME) {
		put_number(row, "unfinished", probe_totals_unfinished(totals));
		put_number(row, "total_ns", totals->timing.total);
		put_number(row, "avg_ns", timing_average(&totals->timing));
		put_number(row, "p99_ns", timing_percentile(&totals->timing, 99));
		put_number(row, "max_ns", totals->timing.max);
		put_text(row, "marker", timing_marker(totals->timing.max));
		put_distribution(row, &totals->timing);
		put_number(row, "overhead_ns", totals->timing.overhead);
		put_flag(row, "dominated", timing_is_dominated(&totals->timing));
	}
	if (probe->measures & MEASURE_RESULT)
		put_buckets(row, "results", &totals->results,
			    probe->measures & MEASURE_RESULT_IS_SIGNED, EXACT_RESULTS_BELOW);
	if (*probe->note)
		put_text(row, "note", probe->note);
}

static void put_probe_stack(json_object *row, const struct tree *tree,
			    const struct tree_node *stack)
{
	const struct tree_node *probe = tree_top_of(tree, stack);
	u32_vec frames = report_probe_stack(tree, tree_index_of(tree, stack));

	put_text(row, "probe", probe->label);

	json_object *names = put_array(row, "stack"), *inlined = put_array(row, "inlined");
	json_object *languages = put_array(row, "languages"), *files = put_array(row, "files"),
		    *lines = put_array(row, "lines");
	vec_foreach(frame, &frames) {
		const struct tree_node *node = tree_at(tree, *frame);

		add_text(names, node->label);
		json_object_array_add(inlined,
				      json_object_new_boolean(function_is_inlined(node->function)));
		add_text(languages, image_language(node->image));
		add_text(files, node->function->file);
		json_object_array_add(lines, json_object_new_uint64(node->line));
	}
	vec_free(&frames);
	put_text(row, "image", probe->image->name);
}

static void put_call(json_object *row, const struct call_figures *call)
{
	put_number(row, "time_ns", call->time);
	put_text(row, "comm", call->comm);
	put_number(row, "pid", call->pid);
	put_number(row, "tid", call->tid);

	json_object *arguments = put_array(row, "arguments");
	for (size_t i = 0; i < call->argument_count; i++) {
		const struct call_argument *argument = &call->arguments[i];
		json_object *entry = add_entry(arguments);

		put_text(entry, "name", argument->name);
		if (argument->form == ARGUMENT_UNREAD)
			json_object_object_add(entry, "value", NULL);
		else if (argument->form == ARGUMENT_DOUBLE || argument->form == ARGUMENT_FLOAT)
			json_object_object_add(entry, "value",
					       real_number(call_argument_real(argument),
							   argument->form == ARGUMENT_FLOAT));
		else
			put_integer(entry, "value", argument->value,
				    argument->form == ARGUMENT_SIGNED);
		if (argument->form == ARGUMENT_TEXT || argument->form == ARGUMENT_CUT_TEXT) {
			put_text(entry, "text", argument->text);
			put_flag(entry, "cut", argument->form == ARGUMENT_CUT_TEXT);
		}
	}
	if (call->flags & CALL_FINISHED)
		put_number(row, "duration_ns", call->duration);
	if (call->flags & CALL_RETURNED && call->measures & MEASURE_RESULT)
		put_integer(row, "result", call->result, call->measures & MEASURE_RESULT_IS_SIGNED);
}

bool fill_probe_row(json_object *row, const struct report *report, const struct tree_node *node)
{
	if (node->depth != 2)
		return false;
	put_probe_stack(row, report_tree(report), node);
	put_probe_figures(row, node);

	json_object *latest = node->probe->latest ? put_array(row, "latest") : NULL;
	for (const struct call_figures *call = node->probe->latest; call; call = call->earlier)
		put_call(add_entry(latest), call);
	return true;
}

bool fill_probe_caller_row(json_object *row, const struct report *report,
			   const struct tree_node *node)
{
	put_path(row, report, node);
	put_probe_figures(row, node);
	put_source(row, node);
	return true;
}

bool fill_probed_call_row(json_object *row, const struct report *report,
			  const struct tree_node *node)
{
	if (node->depth != 1)
		return false;
	put_probe_stack(row, report_tree(report), node);
	put_call(row, node->probed_call);
	return true;
}

/* From the root. A wait's own frame is left out unless `has_state` is set. */
static void put_stack(json_object *object, const char *key, const struct stack_figures *stack,
		      bool has_state)
{
	json_object *names = put_array(object, key);
	size_t innermost = !has_state && thread_state_of(stack->frames[0]) != THREAD_RUNNING;

	for (size_t i = stack->count; i-- > innermost;)
		add_text(names, stack->frames[i]->name);
}

static void put_part(json_object *entry, const struct part_figures *part)
{
	put_text(entry, "state", thread_state_name(part->state));
	put_stack(entry, "stack", part->stack, false);
	put_number(entry, "ns", part->time);
	put_number(entry, "count", part->count);
	if (!part->waker)
		return;

	json_object *waker = json_object_new_object();
	put_text(waker, "comm", part->waker->comm);
	put_number(waker, "pid", part->has_several_wakers ? 0 : part->waker->pid);
	put_number(waker, "tid", part->has_several_wakers ? 0 : part->waker->tid);
	put_stack(waker, "stack", part->waker_stack, true);
	json_object_object_add(entry, "waker", waker);
}

static void put_explanation(json_object *row, const struct slow_figures *figures)
{
	json_object *parts = put_array(row, "parts");
	char *verdict = slow_words_verdict(figures);

	for (size_t i = 0; i < figures->cause_count; i++)
		for (size_t j = 0; j < figures->causes[i].part_count; j++)
			put_part(add_entry(parts), &figures->causes[i].parts[j]);
	put_number(row, "threshold_ns", figures->probe.threshold);
	put_text(row, "spec", figures->probe.spec);
	put_text(row, "verdict", verdict);
	free(verdict);
}

bool fill_slow_call_row(json_object *row, UNUSED const struct report *report,
			const struct tree_node *node)
{
	const struct slow_figures *figures = node->slow->figures;

	if (node->depth != 1)
		return false;
	put_text(row, "probe", node->function->name);
	put_key(row, figures->key, figures->call->flags & CALL_KEY_IS_NUMBER);
	put_call(row, figures->call);
	put_number(row, "duration_ns", figures->duration);
	put_flag(row, "finished", figures->call->flags & CALL_FINISHED);
	put_flag(row, "running", !call_is_over(figures->call->flags));
	put_explanation(row, figures);
	return true;
}

bool fill_slow_sum_row(json_object *row, UNUSED const struct report *report,
		       const struct tree_node *node)
{
	const struct slow_figures *figures = node->slow->figures;

	if (node->depth != 1)
		return false;
	put_text(row, "probe", node->function->name);
	put_number(row, "calls", figures->calls);
	put_number(row, "total_ns", figures->duration);
	put_number(row, "normal_ns", figures->normal_time);
	put_number(row, "unexplained", figures->probe.unexplained);
	put_explanation(row, figures);
	return true;
}

bool fill_waker_row(json_object *row, UNUSED const struct report *report,
		    const struct tree_node *node)
{
	const struct part_figures *part = node->slow->part;

	if (node->depth != 1)
		return false;
	put_stack(row, "stack", part->stack, true);
	put_text(row, "waker_comm", part->waker->comm);
	put_stack(row, "waker_stack", part->waker_stack, true);
	put_number(row, "total", part->time);
	put_number(row, "calls", part->count);
	return true;
}
