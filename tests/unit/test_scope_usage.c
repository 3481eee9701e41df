#include "session/scope_usage.h"
#include "unit.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t to_collect;

/* In place of the library's, so that a child can be collected in the middle of a reading. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getrusage(__rusage_who_t who, struct rusage *used)
{
	if (to_collect)
		waitpid(to_collect, NULL, 0);
	to_collect = 0;
	return (int)syscall(SYS_getrusage, who, used);
}

TEST(a_command_that_is_collected_during_a_reading_counts_once)
{
	static struct scope_watch watch = { .scope.kind = SCOPE_COMMAND };
	static struct session session = { .watch = &watch, .emitter.end = NEVER };
	struct scope_usage usage = { .session = &session };
	uint64_t spent;

	scope_usage_restart(&usage);

	uint64_t born = clock_now();
	pid_t child = fork();
	if (!child) {
		while (clock_read(CLOCK_PROCESS_CPUTIME_ID) < 20 * MILLISECOND)
			;
		_exit(0);
	}
	map_insert(&watch.roster.members, (uint64_t)child)->value = born;
	assert_int_equal(waitid(P_PID, (id_t)child, &(siginfo_t){ 0 }, WEXITED | WNOWAIT), 0);
	assert_true(procfs_cpu_time((uint32_t)child, &spent));
	scope_usage_read(&usage);
	to_collect = child;
	scope_usage_read(&usage);
	assert_in_range(usage.used + usage.used_by_children, spent * 3 / 4, spent * 5 / 4);
	map_free_pointers(&usage.processes);
	map_free(&watch.roster.members);
}
