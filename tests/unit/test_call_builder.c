#include "base/text.h"
#include "model/call_builder.h"
#include "unit.h"

#include <ctype.h>
#include <inttypes.h>

/*
 * A script is a list of words, one for each nanosecond. "R0(" enters the function R at depth 0,
 * and "R0)5" leaves it after 5 ns. Capital letters are roots, and i is the edge of an interrupt.
 * "t2" and "c1" choose the thread and the CPU; "+" and "-" enter and leave a hard interrupt;
 * "_9" is a gap that lasts for 9 words; "a1;5" is an exit that text has paired with its entry.
 * "!1" asks for the CPU with interrupts off and a preemption count of 1, until "-". The scheduler
 * begins with n and has switched with f; y yields, and P stands for a preemption.
 */

/* "depth:function:duration:self", and a bar after each call. */
static void write_call(void *calls, const struct traced_call *call)
{
	vec_foreach(step, &call->steps)
		text_append(calls, "%" PRIu64 "%c:%" PRIu64 ":%" PRIu64 " ", step->depth,
			    (char)step->function, step->duration, step->self);
	text_append(calls, "t%u c%u|", call->tid, call->cpu);
}

static void play(struct call_builder *builder, const char *script)
{
	struct trace_record record = { .tid = 1 };
	char *copy = xstrdup(script), *rest = copy;

	for (char *word; (word = strsep(&rest, " ")); record.time++) {
		uint32_t number = (uint32_t)strtoul(word + 1, NULL, 10);

		if (*word == 't') {
			record.tid = number;
		} else if (*word == 'c') {
			record.cpu = number;
		} else if (*word == '+' || *word == '-') {
			record.flags = *word == '+' ? TRACE_HARD_IRQ : 0;
			record.preempt_count = 0;
		} else if (*word == '!') {
			record.flags = TRACE_IRQS_OFF | TRACE_NEED_RESCHED;
			record.preempt_count = (uint8_t)number;
		} else if (*word == '_') {
			call_builder_add(builder,
					 &(struct trace_record){ .kind = TRACE_GAP,
								 .time = record.time + number });
		} else {
			record.kind = word[2] == '(' ? TRACE_ENTRY : TRACE_EXIT;
			record.is_paired = word[2] == ';';
			record.function = (uint8_t)*word;
			record.depth = (int32_t)number;
			record.duration = strtoul(word + 3, NULL, 10);
			record.is_root = isupper((uint8_t)*word);
			record.is_interrupt_edge = *word == 'i';
			record.scheduler_role = *word == 'n'   ? SCHEDULER_BEGINS
						: *word == 'f' ? SCHEDULER_SWITCHED
						: *word == 'y' ? SCHEDULER_YIELDS
							       : SCHEDULER_NONE;
			call_builder_add(builder, &record);
		}
	}
	free(copy);
}

static void check(struct call_builder builder, const char *script, const char *expected,
		  uint64_t dropped)
{
	text_buffer calls = { 0 };

	builder.handle = write_call;
	builder.context = &calls;
	builder.preempted = 'P';
	play(&builder, script);
	call_builder_drop_open(&builder);

	char *text = text_finish(&calls);
	assert_string_equal(text, expected);
	assert_int_equal(builder.dropped, dropped);
	free(text);
}

static const struct call_builder usual = { 0 }, with_interrupts = { .with_interrupts = true },
				 any_root = { .any_root = true };

TEST(calls_have_their_callees_in_order_and_self_time)
{
	check(usual, "R0( a1( b2( b2)2 a1)5 b1( b1)1 R0)10", "0R:10:4 1a:5:3 2b:2:2 1b:1:1 t1 c0|",
	      0);
}

TEST(calls_of_a_root_below_a_root_belong_to_the_outer_one)
{
	check(usual, "R0( R1( R1)2 S1( S1)3 R0)9", "0R:9:4 1R:2:2 1S:3:3 t1 c0|", 0);
}

TEST(calls_follow_their_thread_across_cpus_and_switches)
{
	check(usual, "R0( a1( t2 R0( c1 t1 a1)4 R0)6 t2 R0)7", "0R:6:2 1a:4:4 t1 c0|0R:7:7 t2 c0|",
	      0);
}

TEST(calls_of_each_idle_task_are_apart)
{
	check(usual, "t0 R0( c1 R0( c0 R0)3 c1 R0)4", "0R:3:3 t0 c0|0R:4:4 t0 c1|", 0);
}

TEST(calls_are_never_shorter_than_their_callees)
{
	check(usual, "R0( a1( a1)8 R0)5", "0R:8:0 1a:8:8 t1 c0|", 0);
}

TEST(calls_hide_an_interrupt_with_its_edges_unless_asked)
{
	static const char script[] = "R0( i1( i1)1 + a1( a1)2 - i1( b2( b2)1 i1)3 a1( a1)4 R0)20";

	check(usual, script, "0R:20:16 1a:4:4 t1 c0|", 0);
	check(with_interrupts, script, "0R:20:10 1i:1:1 1a:2:2 1i:3:2 2b:1:1 1a:4:4 t1 c0|", 0);
}

TEST(calls_show_a_preemption_as_one_step)
{
	static const char script[] = "R0( !1 n1( n1)1 a1( b2( b2)1 a1)2 f1( f1)1 a1( a1)1 - R0)20";

	check(usual, script, "0R:20:12 1P:7:7 1a:1:1 t1 c0|", 0);
	check((struct call_builder){ .without_sleep = true }, script,
	      "0R:20:15 1P:4:4 1a:1:1 t1 c0|", 0);
}

TEST(calls_end_a_preemption_that_switched_no_task_where_the_schedulers_flags_end)
{
	check(usual, "R0( !1 n1( n1)1 a1( a1)1 - a1( a1)1 R0)9", "0R:9:5 1P:3:3 1a:1:1 t1 c0|", 0);
	check(usual, "R0( !1 n1( n1)1 !0 a1( a1)1 R0)9", "0R:9:7 1P:1:1 1a:1:1 t1 c0|", 0);
	check(usual, "R0( !1 n1( n1)1 n1( n1)1 R0)9", "0R:9:7 1P:1:1 1P:1:1 t1 c0|", 0);
}

TEST(calls_show_a_preemption_at_the_end_of_a_hidden_interrupt)
{
	static const char script[] = "R0( a1( !1 i2( n3( n3)1 f3( f3)1 i2)5 - a1)9 R0)11";

	check(usual, script, "0R:11:2 1a:9:6 2P:3:3 t1 c0|", 0);
	check(with_interrupts, script, "0R:11:2 1a:9:4 2i:5:2 3P:3:3 t1 c0|", 0);
}

TEST(calls_take_no_sleep_for_a_preemption)
{
	check(usual, "R0( y1( !1 n2( n2)1 f2( f2)1 y1)6 R0)8", "0R:8:2 1y:6:4 2n:1:1 2f:1:1 t1 c0|",
	      0);
	check(usual, "R0( n1( n1)1 f1( f1)1 R0)8", "0R:8:6 1n:1:1 1f:1:1 t1 c0|", 0);
}

TEST(calls_count_a_preemption_inside_the_tracer_once)
{
	check(usual, "R0( !1 n2( n2)1 f2( f2)1 - a1( a1)7 R0)9", "0R:9:5 1P:3:3 1a:1:1 t1 c0|", 0);
}

static void note_interrupted(void *time, const struct traced_call *call)
{
	*(uint64_t *)time = call->interrupted;
}

TEST(calls_know_their_time_in_interrupts)
{
	uint64_t interrupted = 0;
	struct call_builder builder = { note_interrupted, .context = &interrupted };

	play(&builder, "R0( i1( + i1)1 i1( - i1)1 a1( a1)1 R0)9");
	assert_int_equal(interrupted, 3);
	call_builder_drop_open(&builder);
}

TEST(calls_of_a_root_in_a_hidden_interrupt_still_count)
{
	check(usual, "R0( + a1( S2( b3( b3)1 S2)2 a1)3 - R0)9", "0S:2:1 1b:1:1 t1 c0|0R:9:9 t1 c0|",
	      0);
}

TEST(calls_survive_an_interrupt_between_the_kernels_pop_and_its_exit_record)
{
	check(usual, "R0( + a0( a0)1 - R0)5", "0R:5:5 t1 c0|", 0);
	check(any_root, "a0( + b0( b0)1 - a0)5", "0a:5:5 t1 c0|", 0);
}

TEST(calls_with_a_missing_end_are_dropped_and_never_joined)
{
	check(usual, "R0( a1( R0( R0)2", "0R:2:2 t1 c0|", 1);
	check(usual, "a1)1 R0)5 R0( R0)2", "0R:2:2 t1 c0|", 1);
	check(usual, "R0( a1( R0)5 R0( R0)2", "0R:2:2 t1 c0|", 1);
	check(usual, "R0( a1)1 b1( b1)1 R0)5 R0( R0)2", "0R:2:2 t1 c0|", 1);
	check(usual, "R0( S0)5", "", 1);
	check(usual, "R0( t2 R0(", "", 2);
}

TEST(calls_across_a_gap_are_dropped_though_their_ends_match)
{
	check(usual, "R0( _1 R0)5 R0( R0)2", "0R:2:2 t1 c0|", 1);
	check(usual, "_4 c1 R0( R0)1 R0( R0)2", "0R:2:2 t1 c1|", 1);
}

TEST(calls_are_dropped_if_the_kernels_text_may_hold_a_later_calls_exit)
{
	check(usual, "R0( a1( a1;9 c1 R0)5 R0( a1( a1;1 R0)2", "0R:2:1 1a:1:1 t1 c1|", 1);
	check(usual, "R0( a1( a1;1 b1( c1 b1)2 R0)5", "0R:5:2 1a:1:1 1b:2:2 t1 c0|", 0);
}

TEST(calls_that_leak_in_are_no_roots)
{
	check(usual, "a0( R1( R1)2 b1( b1)1 a0)9", "0R:2:2 t1 c0|", 0);
	check(any_root, "b1( b1)1 a0( b1( b1)1 a0)9", "0a:9:8 1b:1:1 t1 c0|", 0);
}
