#include "present/slow_words.h"

#include "model/explained_calls.h"
#include "model/probe_spec.h"
#include "model/thread_states.h"
#include "present/probe_figures.h"

enum {
	NEARLY_ALL_PERCENT = 90
};

static const char *doing(const struct cause_figures *cause)
{
	static const char *const states[THREAD_STATE_COUNT] = {
		[THREAD_ASLEEP] = "asleep",
		[THREAD_ON_DISK] = "waiting for the disk",
		[THREAD_UNINTERRUPTIBLE] = "blocked in the kernel",
		[THREAD_STOPPED] = "stopped by a signal or a debugger",
		[THREAD_WITHOUT_CPU] = "waiting for a CPU",
		[THREAD_RUNNING] = "running",
		[THREAD_UNATTRIBUTED] = "unattributed, since its thread was not followed",
	};
	static const char *const reasons[REASON_COUNT] = {
		[REASON_LOCK] = "waiting for a lock",
		[REASON_GIL] = "waiting for the GIL",
		[REASON_CONDITION] = "waiting for another thread",
		[REASON_TIME] = "sleeping",
		[REASON_INPUT] = "waiting to read",
		[REASON_OUTPUT] = "waiting to write",
		[REASON_EVENTS] = "waiting for an event",
		[REASON_CHILD] = "waiting for a child process",
		[REASON_SIGNAL] = "waiting for a signal",
		[REASON_MEMORY] = "waiting for a page of memory",
	};

	return reasons[cause->reason] ?: states[cause->state];
}

static const char *interrupt_phrase(const struct task *waker)
{
	static const char *const phrases[][2] = { { "[timer]", "a timer" },
						  { "[disk]", "the disk" },
						  { "[network]", "the network" },
						  { "[interrupt]", "an interrupt" } };

	for (size_t i = 0; i < ARRAY_SIZE(phrases); i++)
		if (!strcmp(waker->comm, phrases[i][0]))
			return phrases[i][1];
	return "something that cannot be told without the kernel's names";
}

static void append_place(text_buffer *text, const struct function *place)
{
	if (place)
		text_append(text, " in %.*s", function_name_length(place->name), place->name);
}

char *slow_words_cause(const struct cause_figures *cause, bool is_of_sum)
{
	const struct part_figures *woken = cause->woken;
	text_buffer text = { 0 };

	text_append(&text, "%s", doing(cause));
	append_place(&text, cause->place);
	if (!woken)
		return text_finish(&text);
	text_append(&text, ", %s%s by ",
		    cause->woken_time >= cause->time / 100 * NEARLY_ALL_PERCENT ? ""
		    : cause->woken_time >= cause->time / 2			? "mostly "
										: "partly ",
		    cause->reason == REASON_LOCK || cause->reason == REASON_GIL ? "released"
										: "woken");
	if (woken->waker->flags & TASK_INTERRUPT) {
		text_append(&text, "%s", interrupt_phrase(woken->waker));
		return text_finish(&text);
	}
	if (cause->has_several_wakers)
		text_append(&text, "several threads");
	else if (woken->is_waker_elsewhere && !is_of_sum)
		text_append(&text, "process %s (%u)", woken->waker->process_comm,
			    woken->waker->pid);
	else
		text_append(&text, "thread %s", woken->waker->comm);
	append_place(&text, woken->waker_stack->place);
	return text_finish(&text);
}

char *slow_words_reason(const struct slow_figures *figures)
{
	if (!figures->cause_count)
		return xstrdup("");

	char *cause = slow_words_cause(figures->causes, !figures->call);
	/* Rounded down, so that it is 100% only if there is nothing else. */
	char *text = xasprintf(
		"%d%% %s",
		(int)MIN(100 * units_ratio(figures->causes->time, figures->duration), 100), cause);
	free(cause);
	return text;
}

/* A moving threshold may have been higher when some call came. */
static void append_threshold(text_buffer *text, uint64_t threshold, bool follows_p99)
{
	text_append(text,
		    follows_p99 ? "longer than the p99 of earlier calls (now %s)" : "%s or more",
		    units_duration(threshold).text);
}

char *slow_words_none(const struct snapshot *snapshot)
{
	text_buffer text = { 0 };

	if (!snapshot->slow.threshold)
		return xstrdup(NO_SLOW_PROBE);
	text_append(&text, "No call has taken ");
	append_threshold(&text, snapshot->slow.threshold, snapshot->slow.follows_p99);
	return text_finish(&text);
}

char *slow_words_verdict(const struct slow_figures *figures)
{
	uint32_t flags = figures->call ? figures->call->flags : 0;
	char *reason = slow_words_reason(figures);
	text_buffer text = { 0 };

	if (figures->call) {
		text_append(&text, "%s%s: %s", units_duration(figures->duration).text,
			    flags & CALL_FINISHED     ? ""
			    : flags & CALL_END_UNSEEN ? ", and its end was not seen"
						      : " so far",
			    reason);
	} else {
		if (figures->calls)
			text_append(&text, "%s call%s took ", units_count(figures->calls).text,
				    units_plural(figures->calls));
		else
			text_append(&text, "No call has taken ");
		append_threshold(&text, figures->probe.threshold,
				 probe_spec_follows_p99(figures->probe.spec));
		if (figures->calls)
			text_append(&text, ", %s on average",
				    units_duration(figures->duration / figures->calls).text);
	}
	if (figures->normal_time)
		text_append(&text, "; a normal call takes %s%s",
			    figures->normal_time < figures->normal_doubt ? "under "
			    : figures->normal_doubt			 ? "roughly "
									 : "",
			    units_duration(MAX(figures->normal_time, figures->normal_doubt)).text);
	free(reason);
	return text_finish(&text);
}

char *slow_words_key(const char *key, bool is_number)
{
	bool is_bare = is_number || !strcmp(key, "[unreadable]") || !strcmp(key, "[other]") ||
		       text_starts_with(key, "0x");

	return xasprintf(is_bare ? "%s" : "\"%s\"", key);
}

char *slow_words_call(const struct tree_node *whole)
{
	const struct slow_figures *figures = whole->slow->figures;
	const struct call_figures *call = figures->call;
	char *signature = call_figure_signature(call, whole->function->name);
	text_buffer text = { 0 };

	if (figures->key) {
		char *key = slow_words_key(figures->key, call->flags & CALL_KEY_IS_NUMBER);

		/* A text that it is split by is often one of its arguments. */
		if (key[0] != '"' || !strstr(signature, key))
			text_append(&text, "%s: ", key);
		free(key);
	}
	text_append(&text, "%s in thread %s (%u), from %s s", signature, call->comm, call->tid,
		    units_seconds(call->time, 3).text);
	free(signature);
	return text_finish(&text);
}

char *slow_words_waker(const struct part_figures *part)
{
	const struct task *waker = part->waker;

	if (waker->flags & TASK_INTERRUPT)
		return xstrdup(interrupt_phrase(waker));
	if (part->has_several_wakers)
		return xasprintf("threads named %s", waker->comm);
	if (part->is_waker_elsewhere && waker->tid != waker->pid)
		return xasprintf("thread %s (%u) of process %s (%u)", waker->comm, waker->tid,
				 waker->process_comm, waker->pid);
	return xasprintf("%s %s (%u)", part->is_waker_elsewhere ? "process" : "thread", waker->comm,
			 waker->tid);
}

static size_t first_shown_frame(const struct stack_figures *stack)
{
	size_t first = stack->count > 1 && thread_state_of(stack->frames[0]) != THREAD_RUNNING;

	for (size_t i = first; i < stack->count; i++)
		if (stack->frames[i]->image->kind != IMAGE_KERNEL &&
		    (i == first || !(stack->frames[i]->flags & FUNCTION_MARKER)))
			return i;
	return first;
}

char *slow_words_stack(const struct stack_figures *stack, const char *called_by)
{
	size_t first = first_shown_frame(stack);
	text_buffer text = { 0 };

	/* Of a thread that runs in the kernel, it matters where. */
	if (first && stack->frames[0]->image->kind == IMAGE_KERNEL &&
	    !strstr(stack->frames[0]->name, "wake_up"))
		text_append(&text, "%s %s ...", stack->frames[0]->name, called_by);
	for (size_t i = first; i < stack->count; i++) {
		const char *name = stack->frames[i]->name;

		if (text.count)
			text_append(&text, " %s ", called_by);
		text_append(&text, "%.*s", function_name_length(name), name);
		if (stack->lines[i])
			text_append(&text, ":%u", stack->lines[i]);
	}
	return text_finish(&text);
}

text_list slow_words_gaps(const struct snapshot *snapshot)
{
	text_list gaps = { 0 };

	if (snapshot->slow.unexplained)
		vec_push(&gaps, xasprintf("%s more slow call%s found no room in the kernel, being "
					  "too many or nested "
					  "too deeply; raise slow=",
					  units_count(snapshot->slow.unexplained).text,
					  units_plural(snapshot->slow.unexplained)));
	if (snapshot->slow.unlisted)
		vec_push(&gaps, xasprintf("only the %s slowest calls of a probe are listed; the "
					  "sum has %s more",
					  units_count(LISTED_SLOW_CALLS).text,
					  units_count(snapshot->slow.unlisted).text));
	if (snapshot->slow.may_be_missing)
		text_list_add(&gaps, "slow calls may be missing, since the probe has not seen "
				     "every call: its own row says why");
	return gaps;
}
