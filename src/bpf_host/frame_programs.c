#include "bpf_host/frame_programs.h"

#include "bpf/shared.h" /* for the skeleton */

#include "bpf/frames.skel.h"
#include "bpf/shared_python.h"
#include "bpf_host/bpf_refusal.h"

#include <errno.h>

static bool load(struct frames_bpf *object, const struct scope_filter *filter,
		 const struct python_maps *python)
{
	uint32_t cpus = (uint32_t)libbpf_num_possible_cpus();

	return python_maps_lend(python, object->obj, cpus) &&
	       !bpf_map__set_max_entries(object->maps.sample_rings, cpus * PYTHON_SAMPLER_SLOTS) &&
	       !bpf_map__reuse_fd(object->maps.scope_settings, filter->settings_map) &&
	       !bpf_map__reuse_fd(object->maps.newcomers, filter->newcomers_map) &&
	       !bpf_map__reuse_fd(object->maps.scope_cgroup, filter->cgroup_map) &&
	       !frames_bpf__load(object) &&
	       bpf_map_set(bpf_map__fd(object->maps.next_program), &(uint32_t){ 0 },
			   &(int){ bpf_program__fd(object->progs.sample_all) }, BPF_ANY);
}

struct frame_programs *frame_programs_open(const struct scope_filter *filter,
					   struct python_maps *python, struct error *error)
{
	if (!python_maps_open(python, error))
		return NULL;

	struct frames_bpf *object = frames_bpf__open();
	bool has_room = !object || bpf_check_descriptors(object->obj, error);
	if (object && has_room && load(object, filter, python))
		return xmemdup(
			&(struct frame_programs){ object, bpf_program__fd(object->progs.sample_all),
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

bool frame_programs_write_to(const struct frame_programs *programs, struct perf_set *set,
			     uint32_t slot, struct error *error)
{
	if (!perf_set_add_frames(set, error))
		return false;
	set->frames_slot = slot;
	vec_foreach(ring, &set->rings)
		if (!bpf_map_set(bpf_map__fd(programs->object->maps.sample_rings),
				 &(uint32_t){ ring->cpu * PYTHON_SAMPLER_SLOTS + slot },
				 &ring->frames_fd, BPF_ANY))
			return error_set(error, "cannot hand a perf ring to BPF: %s",
					 strerror(errno));
	return true;
}

void frame_programs_keep_only(const struct frame_programs *programs, const struct perf_set *set)
{
	vec_foreach(ring, &set->rings)
		bpf_map_delete_elem(
			bpf_map__fd(programs->object->maps.sample_rings),
			&(uint32_t){ ring->cpu * PYTHON_SAMPLER_SLOTS + !set->frames_slot });
}
