/*
 * The resolver on records from elsewhere, as an importer would feed it. The "server" that ran there
 * is this program under another path and address. It has our own PID, so whatever came from this
 * machine's /proc would show.
 */
#include "base/file.h"
#include "engine_bench.h"
#include "resolve/resolver.h"

#include <unistd.h>

#define SERVER_PATH "/opt/elsewhere/server"
#define SERVER_SHIFT (UINT64_C(1) << 40)
#define KERNEL_TEXT UINT64_C(0xffffffff81000000)
#define JIT_CODE UINT64_C(0x10000)

struct recorded {
	struct engine_bench bench;
	struct recorded_machine machine;
	struct resolver resolver;
	char folder[32], *server, *kallsyms, *build_id;
	struct code_mapping text; /* where our own code is */
	struct user_stack stack;
	uint64_t words[512];
	struct sample last;
};

/* Takes the registers and stack as they were on entry, with the code moved to the server's place.
 */
__attribute__((noinline, no_sanitize("address"))) static void recorded_leaf(struct recorded *all)
{
	const volatile uint64_t *sp =
		(uint64_t *)((char *)__builtin_dwarf_cfa() - ENTRY_CFA_OFFSET);
	uint64_t *registers = all->stack.registers;

	for (size_t i = 0; i < ARRAY_SIZE(all->words); i++)
		all->words[i] =
			sp[i] +
			(sp[i] >= all->text.start && sp[i] < all->text.end ? SERVER_SHIFT : 0);
	registers[REGISTER_SP] = (uintptr_t)sp;
	registers[REGISTER_FP] = *(const uint64_t *)__builtin_frame_address(0);
	registers[REGISTER_LINK] = (uintptr_t)__builtin_return_address(0) + SERVER_SHIFT;
	registers[REGISTER_IP] = (uintptr_t)recorded_leaf + SERVER_SHIFT;
	all->stack.bytes = (const uint8_t *)all->words;
	all->stack.size = sizeof(all->words);
}

/* Called through these, neither is cloned or jumped to. */
static void (*volatile const call_leaf)(struct recorded *) = recorded_leaf;

static void recorded_caller(struct recorded *all)
{
	call_leaf(all);
	assert_int_not_equal(all->stack.size, 0);
}

static void (*volatile const call_caller)(struct recorded *) = recorded_caller;

static void find_text(void *text, const struct code_mapping *mapping)
{
	if ((uintptr_t)recorded_leaf >= mapping->start && (uintptr_t)recorded_leaf < mapping->end)
		*(struct code_mapping *)text = *mapping;
}

static char *write_file(const char *folder, const char *name, const char *bytes, size_t size)
{
	char *path = xasprintf("%s/%s", folder, name);
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	assert_true(file_write_all(fd, bytes, size));
	close(fd);
	return path;
}

static bool note_sample(void *context, const struct event *event)
{
	struct recorded *all = context;

	if (event->kind == EVENT_SAMPLE)
		all->last = event->sample;
	return engine_bench_apply(all->bench.profile, event);
}

static void add(struct recorded *all, struct record record)
{
	record.pid = record.pid ?: (uint32_t)getpid();
	record.tid = record.pid;
	resolver_add(&all->resolver, record_create(&record, 0));
	engine_bench_settle(&all->bench);
}

static void map_server(struct recorded *all, const char *build_id)
{
	add(all, (struct record){ RECORD_MAPPING,
				  .mapping = { all->text.start + SERVER_SHIFT,
					       all->text.end + SERVER_SHIFT, all->text.offset,
					       .path = SERVER_PATH, .build_id = build_id } });
}

static void start(struct recorded *all)
{
	static const char kallsyms[] = "ffffffff81000000 T far_entry\n"
				       "ffffffff81000100 t far_work\n"
				       "ffffffff81000200 T _etext\n";
	int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	Elf *elf = elf_file_open(self);
	size_t size = 0;
	char *bytes = file_read_rest(self, &size);
	uint32_t reader;

	*all = (struct recorded){ .folder = "/tmp/functop-unit-XXXXXX",
				  .build_id = elf_file_build_id(elf) };
	assert_non_null(mkdtemp(all->folder));
	all->server = write_file(all->folder, "server", bytes, size);
	all->kallsyms = write_file(all->folder, "kallsyms", kallsyms, strlen(kallsyms));
	free(bytes);
	elf_end(elf);
	close(self);
	assert_true(procfs_mappings((uint32_t)getpid(), find_text, &all->text, &reader));
	call_caller(all);

	engine_bench_start(&all->bench);
	all->machine = (struct recorded_machine){ .kernel.build_id = (char *)"fa12" };
	all->bench.paths.kernel_files.map = all->kallsyms;
	all->bench.paths.symfs = all->folder;
	all->bench.context.recorded = &all->machine;
	all->bench.emitter.handle = note_sample;
	all->bench.emitter.context = all;
	resolver_init(&all->resolver, &all->bench.context, (struct stack_observer){ 0 });
	add(all, (struct record){ RECORD_COMM, .comm = "server" });
}

static void finish(struct recorded *all)
{
	resolver_free(&all->resolver);
	engine_bench_finish(&all->bench);
	unlink(all->server);
	unlink(all->kallsyms);
	rmdir(all->folder);
	free(all->server);
	free(all->kallsyms);
	free(all->build_id);
}

/* Of the last sample, counting from its innermost frame. */
static const struct function *function_of(const struct recorded *all, size_t depth)
{
	const struct catalog *catalog = &all->bench.profile->catalog;
	uint32_t stack = all->last.stack;

	while (depth--)
		stack = catalog->stacks.items[stack].parent;
	assert_int_not_equal(stack, 0);
	return catalog->functions
		.items[catalog->real_functions.items[catalog->stacks.items[stack].location]];
}

static const struct function *sample_at(struct recorded *all, uint64_t address)
{
	add(all, (struct record){ RECORD_SAMPLE, .sample = { .user_part = USER_WALKED,
							     .user_frames = { &address, 1 } } });
	return function_of(all, 0);
}

TEST(a_sample_from_another_machine_is_unwound_and_named_from_files_alone)
{
	static const uint64_t kernel_frames[] = { KERNEL_TEXT + 0x110, KERNEL_TEXT + 0x100 };
	const uint32_t parent = (uint32_t)getpid(), child = 1;
	struct recorded *all = NEW(struct recorded);

	start(all);
	map_server(all, all->build_id);
	add(all, (struct record){ RECORD_FORK, .pid = child, .parent = { parent, parent } });
	add(all, (struct record){
			 RECORD_SAMPLE, .pid = child,
			 .sample = { .kernel_frames = { kernel_frames, ARRAY_SIZE(kernel_frames) },
				     .user_part = USER_NATIVE,
				     .user = all->stack } });
	resolver_update_names(&all->resolver, true);
	engine_bench_settle(&all->bench);
	assert_string_equal(function_of(all, 0)->name, "far_work");
	assert_string_equal(function_of(all, 0)->image->build_id, "fa12");
	assert_string_equal(function_of(all, 1)->name, "far_entry");
	assert_string_equal(function_of(all, 2)->name, "recorded_leaf");
	assert_string_equal(function_of(all, 2)->image->path, SERVER_PATH);
	assert_string_equal(function_of(all, 3)->name, "recorded_caller");
	assert_string_equal(function_of(all, 4)->image->path, SERVER_PATH);

	const struct task *task = all->bench.profile->catalog.tasks.items[all->last.task];
	assert_int_equal(task->pid, child);
	assert_string_equal(task->comm, "server");
	assert_string_equal(task->cgroup, "");
	finish(all);
	free(all);
}

TEST(what_another_machines_records_leave_out_is_not_filled_in_from_this_one)
{
	struct recorded *all = NEW(struct recorded);

	start(all);
	assert_string_equal(sample_at(all, (uintptr_t)recorded_leaf)->name, "[unknown]");

	map_server(all, "0bad");
	assert_non_null(
		strstr(sample_at(all, all->stack.registers[REGISTER_IP])->note, "another build"));

	add(all, (struct record){ RECORD_MAPPING,
				  .mapping = { JIT_CODE, 2 * JIT_CODE, .path = "//anon" } });
	assert_int_equal(sample_at(all, JIT_CODE)->image->kind, IMAGE_JIT);
	assert_non_null(strstr(function_of(all, 0)->note, "the file does not hold its names"));

	/* We live on, but the server has gone. */
	add(all, (struct record){ .kind = RECORD_EXIT });
	process_table_sweep(&all->resolver.processes);
	process_table_sweep(&all->resolver.processes);
	assert_int_equal(all->resolver.processes.processes.count, 0);
	finish(all);
	free(all);
}

TEST(a_kernel_chain_that_fills_all_its_places_is_truncated)
{
	struct recorded *all = NEW(struct recorded);
	uint64_t frames[127];

	start(all);
	all->resolver.longest_kernel_chain = 20;
	for (size_t count = 1; count <= ARRAY_SIZE(frames); count++) {
		frames[count - 1] = KERNEL_TEXT + 0x110;
		add(all,
		    (struct record){ RECORD_SAMPLE, .sample = { .kernel_frames = { frames, count },
								.user_part = USER_NONE } });
		assert_int_equal(all->bench.profile->catalog.stacks.items[all->last.stack].flags,
				 count == 20 || count == 127 ? STACK_TRUNCATED : 0);
	}
	finish(all);
	free(all);
}

TEST(samples_that_wait_for_a_file_are_lost_past_128_mib)
{
	struct recorded *all = NEW(struct recorded);

	start(all);
	map_server(all, all->build_id);
	for (int i = 0; i < 200; i++) {
		struct record *record = record_create(
			&(struct record){
				RECORD_SAMPLE, .pid = (uint32_t)getpid(),
				.sample = { .user_part = USER_WALKED,
					    .user_frames = { &all->stack.registers[REGISTER_IP],
							     1 } } },
			0);

		/* It passes for a mebibyte. */
		record->size = 1 << 20;
		resolver_add(&all->resolver, record);
	}
	engine_bench_settle(&all->bench);
	assert_int_equal(all->bench.profile->counts.total.samples, 128);
	assert_int_equal(all->bench.profile->counts.total.losses[LOSS_SAMPLES], 72);
	finish(all);
	free(all);
}
