#include "bpf_host/scope_filter.h"

#include "base/file.h"
#include "bpf/scope.skel.h"
#include "bpf_host/bpf_loader.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum {
	KERNEL_MINOR_BITS = 20
};

static int take_join(void *context, void *data, UNUSED size_t size)
{
	const struct scope_filter *filter = context;
	const struct join_record *join = data;

	vec_push(filter->drain_into,
		 record_create(&(struct record){ RECORD_JOIN, join->time, join->pid,
						 .is_at_exec = join->is_at_exec },
			       0));
	return 0;
}

static void describe_ourselves(struct scope_settings *settings)
{
	struct stat namespace;

	settings->own_pid = (uint32_t)getpid();
	if (procfs_in_initial_pid_namespace() || stat("/proc/self/ns/pid", &namespace))
		return;
	settings->namespace_device =
		(uint64_t)major(namespace.st_dev) << KERNEL_MINOR_BITS | minor(namespace.st_dev);
	settings->namespace_inode = namespace.st_ino;
}

struct scope_filter *scope_filter_open(struct error *error)
{
	struct scope_filter *filter = NEW(struct scope_filter);
	const struct scope_bpf *object = filter->object = scope_bpf__open();

	if (object && !bpf_check_descriptors(object->obj, error)) {
		scope_filter_close(filter);
		return NULL;
	}
	if (!object || scope_bpf__load(filter->object) ||
	    !(filter->settings = bpf_share_array(object->maps.scope_settings)) ||
	    !(filter->joins =
		      ring_buffer__new(bpf_map__fd(object->maps.joins), take_join, filter, NULL))) {
		bpf_explain_refusal(error, errno);
		scope_filter_close(filter);
		return NULL;
	}
	filter->settings_map = bpf_map__fd(object->maps.scope_settings);
	filter->newcomers_map = bpf_map__fd(object->maps.newcomers);
	filter->cgroup_map = bpf_map__fd(object->maps.scope_cgroup);
	filter->joins_map = bpf_map__fd(object->maps.joins);
	filter->program = bpf_program__fd(object->progs.filter_sample);
	describe_ourselves(filter->settings);
	return filter;
}

void scope_filter_close(struct scope_filter *filter)
{
	if (!filter)
		return;
	ring_buffer__free(filter->joins);
	if (filter->settings)
		bpf_unshare_array(filter->object->maps.scope_settings, filter->settings);
	scope_bpf__destroy(filter->object);
	free(filter);
}

bool scope_filter_follow(struct scope_filter *filter)
{
	if (!filter->is_following && !(filter->is_following = !scope_bpf__attach(filter->object)))
		scope_bpf__detach(filter->object);
	return filter->is_following;
}

uint64_t scope_filter_unfollowed(const struct scope_filter *filter)
{
	const struct bpf_program *const followers[] = { filter->object->progs.follow_birth,
							filter->object->progs.follow_rename };
	uint64_t count = filter->settings->unfollowed;

	/* While one is preempted, which Linux 7 allows, the kernel skips it for other tasks. */
	for (size_t i = 0; filter->is_following && i < ARRAY_SIZE(followers); i++)
		count += bpf_program_misses(
			&(struct loaded_program){ .fd = bpf_program__fd(followers[i]) });
	return count;
}

bool scope_filter_knows_cgroup(const char *directory)
{
	struct statfs system;

	return !statfs(directory, &system) && system.f_type == CGROUP2_SUPER_MAGIC;
}

/* It fails for one of version 1. */
static bool set_cgroup(const struct scope_filter *filter, const char *directory)
{
	int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct stat status = { 0 };
	bool is_set = !fstat(fd, &status) &&
		      bpf_map_set(filter->cgroup_map, &(uint32_t){ 0 }, &fd, BPF_ANY);

	filter->settings->cgroup_id = status.st_ino;
	file_close(&fd);
	return is_set;
}

void scope_filter_replace(struct scope_filter *filter, const struct scope_rule *rule)
{
	struct scope_settings *settings = filter->settings;
	char name[sizeof(settings->name)] = "";

	snprintf(name, sizeof(name), "%s", rule->comm ?: "");
	memcpy(settings->name, name, sizeof(name));
	settings->has_cgroup = rule->cgroup && set_cgroup(filter, rule->cgroup);
	settings->is_whole_system = rule->is_whole_system;
	settings->unborn_pid = rule->is_unborn ? rule->pids->items[0] : 0;
	if (settings->generation)
		memset(settings->listed, 0, sizeof(settings->listed));
	__atomic_fetch_add(&settings->generation, 1, __ATOMIC_SEQ_CST);
	vec_foreach(pid, rule->pids)
		scope_filter_list(filter, *pid, true);
}

void scope_filter_list(struct scope_filter *filter, uint32_t pid, bool is_listed)
{
	__u64 *word = &filter->settings->listed[pid % SCOPE_PID_LIMIT / 64], bit = 1ULL << pid % 64;

	*word = is_listed ? *word | bit : *word & ~bit;
}

void scope_filter_drain(void *source, record_vec *records)
{
	struct scope_filter *filter = source;

	filter->drain_into = records;
	ring_buffer__consume(filter->joins);
}
