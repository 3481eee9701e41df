#include "bpf_host/frame_programs.h"

#include "bpf/shared.h" /* for the skeleton */

#include "bpf/frames.skel.h"
#include "bpf_host/bpf_refusal.h"

#include <errno.h>

static bool load(struct frames_bpf *object, const struct scope_filter *filter,
		 const struct python_maps *python)
{
	return python_maps_lend(python, object->obj, (uint32_t)libbpf_num_possible_cpus()) &&
	       !bpf_map__reuse_fd(object->maps.scope_settings, filter->settings_map) &&
	       !bpf_map__reuse_fd(object->maps.newcomers, filter->newcomers_map) &&
	       !bpf_map__reuse_fd(object->maps.scope_cgroup, filter->cgroup_map) &&
	       !frames_bpf__load(object);
}

struct frame_programs *frame_programs_open(const struct scope_filter *filter,
					   struct python_maps *python, struct error *error)
{
	if (!python_maps_open(python, error))
		return NULL;

	struct frames_bpf *object = frames_bpf__open();
	bool has_room = !object || bpf_check_descriptors(object->obj, error);
	if (object && has_room && load(object, filter, python))
		return xmemdup(&(struct frame_programs){ object,
							 bpf_program__fd(object->progs.sample_all),
							 bpf_program__fd(object->progs.sample_scope) },
			       sizeof(struct frame_programs));
	if (has_room)
		bpf_explain_refusal(error, errno);
	frames_bpf__destroy(object);
	return NULL;
}

void frame_programs_close(struct frame_programs *programs)
{
	if (programs)
		frames_bpf__destroy(programs->object);
	free(programs);
}

bool frame_programs_write_to(const struct frame_programs *programs, const struct perf_set *set)
{
	vec_foreach(ring, &set->rings)
		if (!bpf_map_set(bpf_map__fd(programs->object->maps.sample_rings), &ring->cpu,
				 &ring->frames_fd, BPF_ANY))
			return false;
	return true;
}
