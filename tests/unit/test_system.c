#include "base/file.h"
#include "base/worker.h"
#include "bpf_host/kernel_lookup.h"
#include "unit.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

TEST(a_file_is_read_whole_with_its_nul_bytes)
{
	char written[10000] = "42 kB";
	int fd = memfd_create("test", 0);
	size_t size = 0;

	written[sizeof(written) - 1] = 'z';
	assert_true(file_write_all(fd, written, sizeof(written)));
	lseek(fd, 0, SEEK_SET);

	char *text = file_read_rest(fd, &size), *path = xasprintf("/proc/self/fd/%d", fd);
	assert_int_equal(size, sizeof(written));
	assert_memory_equal(text, written, size);
	assert_int_equal(file_read_number(AT_FDCWD, path, -1), 42);
	file_close(&fd);
	assert_int_equal(file_read_number(AT_FDCWD, path, -1), -1);
	assert_int_equal(errno, ENOENT);
	free(text);
	free(path);
}

TEST(a_foreign_path_gives_only_a_regular_file_inside_its_root)
{
	char folder[] = "/tmp/functop-unit-XXXXXX";
	int root = open(mkdtemp(folder), O_PATH);

	assert_int_equal(mknodat(root, "plain", S_IFREG | 0600, 0), 0);
	assert_int_equal(mkfifoat(root, "fifo", 0600), 0);
	assert_int_equal(symlinkat("/proc/self/exe", root, "link"), 0);

	int plain = file_open_regular(root, "/plain"), fifo = file_open_regular(root, "/fifo");
	int outside = file_open_regular(root, "/link");
	unlinkat(root, "plain", 0);
	unlinkat(root, "fifo", 0);
	unlinkat(root, "link", 0);
	rmdir(folder);
	assert_true(plain >= 0);
	assert_int_equal(fifo, -1);
	assert_int_equal(outside, -1);
	file_close(&plain);
	file_close(&root);
}

struct numbered_job {
	struct job job;
	unsigned number, *finished;
	pthread_t worked_on;
};

static void note_thread(struct job *job)
{
	((struct numbered_job *)job)->worked_on = pthread_self();
}

static void check_turn(struct job *job)
{
	const struct numbered_job *numbered = (struct numbered_job *)job;

	assert_int_equal(numbered->number, (*numbered->finished)++);
	assert_false(pthread_equal(numbered->worked_on, pthread_self()));
	free(job);
}

static bool has_mail(const struct mailbox *mailbox)
{
	return poll(&(struct pollfd){ .fd = mailbox->fd, .events = POLLIN }, 1, 0) == 1;
}

TEST(a_worker_finishes_every_job_in_order_on_its_own_thread)
{
	struct mailbox results;
	unsigned finished = 0;

	mailbox_init(&results);

	struct worker *worker = worker_create("test", &results);
	for (unsigned number = 0; number < 1000; number++) {
		struct numbered_job job = { { NULL, note_thread, check_turn },
					    number,
					    .finished = &finished };

		mailbox_deliver(&results);
		worker_submit(worker, xmemdup(&job, sizeof(job)));
	}
	worker_destroy(worker);
	assert_true(has_mail(&results));
	mailbox_deliver(&results);
	assert_false(has_mail(&results));
	assert_int_equal(finished, 1000);
	mailbox_destroy(&results);
}

TEST(the_kernel_names_single_addresses_as_its_list_does)
{
	struct kernel_lookup *lookup = kernel_lookup_open();
	struct kernel_symbols list = { 0 }, asked = { 0 };
	struct error error;

	if (!lookup)
		skip();
	assert_true(kernel_symbols_load(&list, &(struct kernel_symbol_files){ 0 }, &error));

	uint64_t start = symbol_table_find_name(&list.table, "_stext")->start;
	uint64_t length = symbol_table_find_name(&list.table, "_etext")->start - start;
	for (uint64_t i = 0; i < 2000; i++) {
		const struct symbol *listed =
			symbol_table_find(&list.table, start + hash_mix(i, 0) % length);

		/* Further on may lie the padding of the next function, which the list leaves out.
		 */
		if (!symbol_table_find(&asked.table, listed->start))
			kernel_lookup_learn(lookup, listed->start, &asked);

		const struct symbol *found = symbol_table_find(&asked.table, listed->start);
		assert_non_null(found);
		assert_int_equal(found->module, 0);
		assert_in_range(found->size, 1, listed->size);
		if (!text_starts_with(symbol_name(&asked.table, found), "__pfx_"))
			assert_string_equal(symbol_name(&asked.table, found),
					    symbol_name(&list.table, listed));
	}

	size_t count = asked.table.symbols.count;
	kernel_lookup_learn(lookup, 4096, &asked);
	assert_int_equal(asked.table.symbols.count, count);
	kernel_symbols_free(&list);
	kernel_symbols_free(&asked);
	kernel_lookup_close(lookup);
}
