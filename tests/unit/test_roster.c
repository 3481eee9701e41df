#include "session/roster.h"
#include "unit.h"

#include <unistd.h>

enum {
	MEMBER = LARGEST_PID - 1,
	OUTSIDER = LARGEST_PID - 2
};

static void start(struct roster *roster)
{
	*roster = (struct roster){ .kind = SCOPE_PIDS };
	roster_add(roster, MEMBER, 1, STANDING_FORKED);
}

/* As when the kernel has let the sample pass. Our own pid stands for any living process. */
static enum standing judge_sample(struct roster *roster)
{
	return roster_judge(roster, &(struct record){ RECORD_SAMPLE, 9, .pid = (uint32_t)getpid() },
			    true);
}

static enum standing judge_birth(struct roster *roster, uint32_t parent, uint64_t time)
{
	return roster_judge(
		roster,
		&(struct record){ RECORD_FORK, time, (uint32_t)getpid(), .parent.pid = parent },
		true);
}

TEST(a_sample_makes_nobody_a_member_unless_forks_have_been_lost)
{
	struct roster roster;

	start(&roster);
	assert_int_equal(judge_sample(&roster), STANDING_OUTSIDER);
	roster_judge(&roster, &(struct record){ RECORD_LOSS, .loss = { LOSS_PROCESS_RECORDS, 1 } },
		     true);
	assert_int_equal(judge_sample(&roster), STANDING_FORKED);
	roster_free(&roster);
}

TEST(a_member_is_known_on_its_way_out_until_an_outsider_takes_its_pid)
{
	struct roster roster;

	start(&roster);
	for (int is_struck_off = 0; is_struck_off < 2; is_struck_off++) {
		assert_int_equal(judge_birth(&roster, MEMBER, 2), STANDING_FORKED);
		roster_add(&roster, (uint32_t)getpid(), 2, STANDING_FORKED);
		if (is_struck_off)
			roster_remove(&roster, (uint32_t)getpid());
		assert_int_equal(judge_sample(&roster), STANDING_KNOWN);
		assert_int_equal(judge_birth(&roster, OUTSIDER, 3), STANDING_OUTSIDER);
		assert_int_equal(judge_sample(&roster), STANDING_OUTSIDER);
	}
	roster_free(&roster);
}
