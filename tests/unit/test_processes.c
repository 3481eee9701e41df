/* perf's records, address spaces and the names of cgroups. */
#include "linux/perf_record.h"
#include "resolve/address_space.h"
#include "unit.h"

/* Decodes the record, having checked that it is refused if it is cut before `shortest`. */
static struct record *decode(const u64_vec *words, size_t shortest)
{
	const struct perf_event_attr attr = { .sample_type = PERF_WHOLE_STACK_FIELDS,
					      .sample_regs_user = arch_perf_registers,
					      .sample_id_all = 1 };
	size_t size = words->count * sizeof(uint64_t);

	for (size_t cut = 1; cut < shortest; cut++) {
		void *part = xmemdup(words->items, cut);

		assert_null(perf_record_decode(part, cut, &attr, NULL, NULL));
		free(part);
	}
	return perf_record_decode(words->items, size, &attr, NULL, NULL);
}

#define ADD(words, ...)                                                                            \
	vec_append(words, ((const uint64_t[]){ __VA_ARGS__ }),                                     \
		   ARRAY_SIZE(((const uint64_t[]){ __VA_ARGS__ })))

TEST(a_sample_has_kernel_frames_registers_and_the_valid_part_of_its_stack)
{
	const uint64_t leaf = 0xffffffff81000010, caller = 0xffffffff81000020;
	u64_vec words = { 0 };

	/* ip, tid and pid, time, id, CPU, period; then the chain. */
	ADD(&words, PERF_RECORD_SAMPLE, leaf, pair_key(8, 7), 1234, 99, 1, 1000);
	ADD(&words, 3, (uint64_t)PERF_CONTEXT_KERNEL, leaf, caller, PERF_SAMPLE_REGS_ABI_64);
	for (uint64_t i = 0; i < REGISTER_COUNT; i++)
		ADD(&words, 100 + i);
	ADD(&words, 24, 0xaa, 0xbb, 0xcc, 16);

	struct record *record = decode(&words, words.count * sizeof(uint64_t));
	const struct sample_record *sample = &record->sample;
	assert_int_equal(record->pid, 7);
	assert_int_equal(record->tid, 8);
	assert_int_equal(sample->period, 1000);
	assert_int_equal(sample->kernel_frames.count, 2);
	assert_int_equal(sample->kernel_frames.items[1], caller);
	assert_int_equal(sample->user.registers[REGISTER_SP], 107);
	assert_int_equal(sample->user.registers[REGISTER_IP], 108);
	assert_int_equal(sample->user.size, 16);
	assert_int_equal(sample->user.bytes[8], 0xbb);
	assert_false(sample->filled_the_copy);
	free(record);
	vec_free(&words);
}

TEST(a_stack_is_cut_above_its_threads_root_only_while_that_is_in_place)
{
	static struct stack_roots roots;
	const uint64_t sp = 0x7000, ip = 0x401234;
	uint64_t words[1024] = { [9] = ip };
	struct user_stack stack = { { [REGISTER_SP] = sp },
				    (uint8_t *)words,
				    .size = sizeof(words) };

	assert_int_equal(stack_roots_needed_size(&roots, 7, &stack), sizeof(words));
	stack_roots_note(&roots, 7, &stack, sp + 80, ip);
	assert_in_range(stack_roots_needed_size(&roots, 7, &stack), 80, 512);
	assert_int_equal(stack_roots_needed_size(&roots, 7 + STACK_ROOT_COUNT, &stack),
			 sizeof(words));
	stack.registers[REGISTER_SP] = sp + 4096;
	assert_int_equal(stack_roots_needed_size(&roots, 7, &stack), sizeof(words));
	stack.registers[REGISTER_SP] = sp;
	words[9]++;
	assert_int_equal(stack_roots_needed_size(&roots, 7, &stack), sizeof(words));
}

TEST(a_mapping_keeps_its_inode_when_another_listeners_flag_leaks_into_it)
{
	const uint32_t build_id_flag = 1 << 14;
	u64_vec words = { 0 };
	uint64_t path = 0;

	memcpy(&path, "/bin/sh", sizeof(path));
	/* Start, size, offset, device, inode, generation, protection; then the trailer. */
	ADD(&words, pair_key(build_id_flag, PERF_RECORD_MMAP2), pair_key(8, 7));
	ADD(&words, 0x1000, 0x500, 0x200, pair_key(1, 8), 4242, 0, 5, path);
	ADD(&words, pair_key(8, 7), 1234, 99, 1);

	struct record *record = decode(&words, words.count * sizeof(uint64_t));
	assert_int_equal(record->kind, RECORD_MAPPING);
	assert_int_equal(record->time, 1234);
	assert_int_equal(record->mapping.end, 0x1500);
	assert_int_equal(record->mapping.inode, 4242);
	assert_string_equal(record->mapping.path, "/bin/sh");
	free(record);
	vec_free(&words);
}

TEST(a_mapping_splits_the_one_below_it_and_leaves_earlier_copies_alone)
{
	struct address_space *space = NULL;
	struct mapped_file file = { .references = 2 };

	address_space_map(&space, (struct code_region){ 100, 400, 1000, .file = &file });

	struct address_space *before = address_space_share(space);
	address_space_map(&space, (struct code_region){ .start = 200, .end = 300 });
	assert_ptr_equal(address_space_find(before, 250)->file, &file);
	assert_ptr_equal(address_space_find(space, 199)->file, &file);
	assert_null(address_space_find(space, 250)->file);
	assert_int_equal(address_space_find(space, 300)->offset, 1200);
	assert_null(address_space_find(space, 400));
	address_space_release(before);
	address_space_release(space);
	assert_int_equal(file.references, 1);
}

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

TEST(a_cgroup_gives_its_container_away)
{
	static const char *const paths[][2] = {
		{ "/system.slice/docker-" ID ".scope", "docker:0123456789ab" },
		{ "/docker/" ID, "docker:0123456789ab" },
		{ "/machine.slice/libpod-" ID ".scope/container", "podman:0123456789ab" },
		{ "/kubepods.slice/kubepods-pod1_2.slice/cri-containerd-" ID ".scope",
		  "k8s:0123456789ab" },
		{ "/ecs/task/" ID, "container:0123456789ab" },
		{ "/system.slice/docker.service", "/system.slice/docker.service" },
		{ "/", "/" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		char *description = cgroup_describe(paths[i][0]);

		assert_string_equal(description, paths[i][1]);
		free(description);
	}
}
