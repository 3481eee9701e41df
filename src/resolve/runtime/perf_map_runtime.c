/* Names code that a process compiled for itself, from its perf map. */
#include "base/bounded_call.h"
#include "base/clock.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/foreign_file.h"
#include "resolve/file_names.h"
#include "resolve/runtime/inherited_map.h"
#include "resolve/runtime/runtimes.h"

#include <unistd.h>

/* File times are coarse, and the wall clock may have been stepped a little. */
#define CLOCK_SLACK (2 * SECOND)
/* The start of a process is known to within a tick. */
#define START_SLACK (20 * MILLISECOND)
#define MAP_PATH "/tmp/perf-%u.map"

/* Many programs have a trampoline or two outside any file. */
enum {
	SITES_WORTH_A_MESSAGE = 3,
	LARGEST_MAP = 1 << 30,
	MOST_SYMBOLS = 1 << 21,
	MOST_ANCESTORS = 8,
};

#define TOO_LARGE                                                                                  \
	"compiled at run time, and its perf map is read no further because it has over 1 GiB or "  \
	"two million names"

#define PARENT_WENT_ON                                                                             \
	"compiled at run time, and its parent's perf map was ignored because it has changed "      \
	"since the fork; start functop before the fork"

/* Whose a map must be. */
struct map_owner {
	struct task_status status; /* without an `inner_pid` if it is unknown */
	uint64_t started;	   /* by the wall clock */
};

struct jit_site {
	struct code_site site;
	bool is_settled; /* the map has been read since it was first seen, and had a name for it */
};

struct jit_code {
	const struct resolve_context *context;
	const struct script_names *names;
	uint32_t image;
	char *advice;
	bool is_reading, is_finished, is_explained;
	bool is_out_of_date; /* the map was in use, and is no longer read */
	bool is_behind;	     /* it is too long to be read in one go */
	struct perf_map map;
	struct map sites; /* struct jit_site by address */
	struct inherited_map *inherited;
	struct inherited_map *handed_down; /* at its last fork; the next child may share it */
	bool knows_of_fork;		   /* so `inherited` need not be looked for */

	/* These belong to the loader while it reads. */
	int root, fd;
	struct map_owner owner;
	struct perf_map_position position;
	bool is_full;
	const char *refusal; /* why the map that is there is not used */
};

struct read_job {
	struct jit_code *code;
	jit_symbol_vec added;
	size_t room;
	bool is_first;
	char path[32];
};

struct parent_map_call {
	struct bounded_call base;
	struct map_owner owner;
	int root, fd;
	struct stat status;
};

static char *advice_for(const char *comm, uint32_t inner_pid)
{
	static const char *const runtimes[][2] = {
		{ "node", "start node with --perf-basic-prof --interpreted-frames-native-stack" },
		{ "java", "run `jcmd PID Compiler.perfmap`, and start Java with "
			  "-XX:+PreserveFramePointer" },
		{ "python", "start Python with -X perf" },
		{ "dotnet", "set DOTNET_PerfMapEnabled=1" },
	};
	const char *how = "have the runtime write one (node --perf-basic-prof, jcmd PID "
			  "Compiler.perfmap, python -X perf)";

	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
		if (text_starts_with(comm, runtimes[i][0]))
			how = runtimes[i][1];
	return xasprintf("compiled at run time, and there is no /tmp/perf-%u.map; %s", inner_pid,
			 how);
}

/* Without knowing whose it was, no map can be trusted to be its own. */
static struct map_owner owner_of(uint32_t pid)
{
	struct map_owner owner = { .status.pid = pid };

	if (procfs_status(pid, &owner.status))
		owner.started = procfs_start_time(pid);
	return owner;
}

/* perf leaves a map where it is, so it is under --symfs, or here if this is the same machine. */
static void look_beside_file(struct jit_code *code)
{
	const char *symfs = code->context->paths->symfs;
	struct task_status *status = &code->owner.status;

	if (symfs)
		code->root = open(symfs, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (code->root >= 0 || code->context->recorded->is_this_machine)
		status->inner_pid = status->pid;
	status->uid = geteuid();
	code->advice = xasprintf("compiled at run time, and the file does not hold its names; give "
				 "--symfs a folder that has its tmp/perf-%u.map",
				 status->pid);
}

/* Notes how to reach the map, while the process still lives. */
static struct jit_code *create(const struct resolve_context *context,
			       const struct script_names *names, const struct seen_code *seen)
{
	struct jit_code *code = NEW(struct jit_code);

	*code = (struct jit_code){ context, names, .root = -1, .fd = -1,
				   .owner.status.pid = seen->pid };
	if (context->recorded) {
		look_beside_file(code);
		return code;
	}
	code->root = procfs_open_foreign_root(seen->tid);
	code->owner = owner_of(seen->pid);
	code->advice = advice_for(seen->comm, code->owner.status.inner_pid ?: seen->pid);
	return code;
}

/* Some JITs keep code in a memfd. */
static void *attach(void *shared, const struct seen_code *seen)
{
	const struct runtime_host *host = shared;
	const struct mapped_file *file = seen->region->file;

	return !file || text_starts_with(file->path, MEMFD_PREFIX)
		       ? create(host->context, host->names, seen)
		       : NULL;
}

static const char *why_unnamed(const struct jit_code *code)
{
	if (!code->map.symbols.count || code->is_out_of_date)
		return code->advice;
	return code->is_behind ? "compiled at run time, and its long perf map has not been read to "
				 "the end yet"
			       : "compiled at run time, and not listed in the process's perf map";
}

static uint32_t function_at(const struct jit_code *code, uint64_t address)
{
	const struct jit_symbol *symbol = perf_map_find(&code->map, address);
	struct function function = { .image_id = code->image,
				     .name = symbol ? symbol->name : "[unknown]" };

	if (!symbol) {
		function.flags = FUNCTION_UNNAMED;
		function.note = why_unnamed(code);
	}
	return emit_function(code->context->emitter, function);
}

/*
 * Anyone can write to /tmp, and maps stay there after their process has gone. A symbolic link is
 * not followed: it would lend its maker the owner of any file.
 */
static const char *find_refusal(const struct map_owner *owner, const struct stat *map, bool is_new)
{
	if (map->st_uid != owner->status.uid && map->st_uid != 0)
		return "compiled at run time, and its perf map was ignored because another user "
		       "owns it";
	if (is_new && timespec_ns(map->st_mtim) + CLOCK_SLACK < owner->started)
		return "compiled at run time, and its perf map was ignored because it is older "
		       "than the process";
	return map->st_size > LARGEST_MAP ? TOO_LARGE : NULL;
}

static int open_map(const struct map_owner *owner, int root)
{
	uint32_t pid = owner->status.inner_pid;

	return pid ? file_open_no_link(root < 0 ? AT_FDCWD : root, MAP_PATH, pid) : -1;
}

static void read_map(void *argument)
{
	struct read_job *job = argument;
	struct jit_code *code = job->code;
	struct stat status, known;
	int fd = open_map(&code->owner, code->root);

	if (job->is_first)
		inherited_map_read(code->inherited, &job->added, job->room);
	if (fd >= 0 && (fstat(fd, &status) ||
			(code->refusal = find_refusal(&code->owner, &status, code->fd < 0))))
		file_close(&fd);
	if (fd >= 0 && (code->fd < 0 || fstat(code->fd, &known) ||
			file_inode_key(&known) != file_inode_key(&status))) {
		file_close(&code->fd);
		code->fd = fd;
		code->position = (struct perf_map_position){ 0 };
	} else {
		file_close(&fd);
	}
	/* The one that is open may have been unlinked, and still grow. */
	if (code->fd < 0 || code->is_full || fstat(code->fd, &status) ||
	    find_refusal(&code->owner, &status, false))
		return;

	jit_symbol_vec own = perf_map_read(code->fd, &code->position,
					   job->room - MIN(job->added.count, job->room));
	vec_append(&job->added, own.items, own.count);
	vec_free(&own);
}

static void open_parent_map(void *argument)
{
	struct parent_map_call *call = argument;

	call->fd = open_map(&call->owner, call->root);
	if (call->fd >= 0 && (fstat(call->fd, &call->status) || !call->status.st_size ||
			      find_refusal(&call->owner, &call->status, true)))
		file_close(&call->fd);
	file_close(&call->root);
}

static void close_parent_map(void *argument)
{
	struct parent_map_call *call = argument;

	file_close(&call->fd);
	file_close(&call->root);
}

/* The map as it is at this moment, or -1. */
static int find_parent_map(const struct map_owner *parent, int root, struct stat *status)
{
	struct parent_map_call call = { { open_parent_map, close_parent_map,
					  .cause = CAUSE_TASK(parent->status.pid) },
					*parent,
					descriptor_copy(root),
					.fd = -1 };

	if (!bounded_call_run(&call.base, sizeof(call)))
		return -1;
	*status = call.status;
	return call.fd;
}

/* What the parent compiles from now on is not the child's, though it may take the same address. */
static void *fork_code(void *state, const struct seen_code *child)
{
	struct jit_code *parent = state;
	struct stat status;

	if (parent->context->recorded)
		return NULL;

	int fd = find_parent_map(&parent->owner, parent->root, &status);
	if (fd >= 0 && !inherited_map_is(parent->handed_down, &status)) {
		inherited_map_release(parent->handed_down);
		parent->handed_down = inherited_map_create(fd, &status, parent->inherited);
	} else {
		foreign_close(&fd);
	}
	if (!parent->handed_down && !parent->inherited)
		return NULL;

	struct jit_code *code = create(parent->context, parent->names, child);
	code->inherited = inherited_map_share(parent->handed_down ?: parent->inherited);
	code->knows_of_fork = true;
	return code;
}

/* Of a fork that was not seen. A map has no times, so it serves only if all of it is older. */
static void inherit_from_ancestors(struct jit_code *code)
{
	struct map_owner line[MOST_ANCESTORS + 1] = { code->owner };
	size_t count = 0;

	for (; count < MOST_ANCESTORS &&
	       procfs_is_fork_of(line[count].status.pid, line[count].status.parent);
	     count++)
		line[count + 1] = owner_of(line[count].status.parent);
	for (; count; count--) {
		struct inherited_map *older = code->inherited;
		struct stat status;
		int fd = find_parent_map(&line[count], code->root, &status);

		if (fd < 0)
			continue;
		code->inherited = NULL;
		if (timespec_ns(status.st_mtim) <= line[count - 1].started + START_SLACK) {
			code->inherited = inherited_map_create(fd, &status, older);
		} else {
			text_replace(&code->advice, PARENT_WENT_ON);
			foreign_close(&fd);
		}
		inherited_map_release(older);
	}
}

/* Before its map is first read. A child often becomes another user soon after its fork. */
static void meet_process(struct jit_code *code)
{
	if (code->context->recorded)
		return;
	if (!code->knows_of_fork) {
		inherit_from_ancestors(code);
		return;
	}

	struct map_owner now = owner_of(code->owner.status.pid);
	if (now.started && now.started < code->owner.started + START_SLACK)
		code->owner = now;
}

/* An address that had a name keeps it for the samples so far: the code there has been replaced. */
static void rename_sites(struct jit_code *code)
{
	struct map sites = map_copy(&code->sites);

	map_foreach(entry, &sites) {
		struct jit_site *known = entry->pointer;
		uint32_t function = function_at(code, known->site.address);

		if (known->is_settled && function != known->site.function) {
			map_remove(&code->sites, entry->key);
			free(known);
			continue;
		}
		if (function != known->site.function) {
			known->site.function = function;
			inlines_name_site(code->context, NULL, &known->site);
		}
		known->is_settled = perf_map_find(&code->map, known->site.address);
	}
	map_free(&sites);
}

static void note_refusal(struct jit_code *code)
{
	bool was_out_of_date = code->is_out_of_date;

	if (code->is_full)
		code->refusal = TOO_LARGE;
	if (code->refusal)
		text_replace(&code->advice, code->refusal);
	code->is_out_of_date = code->refusal && code->fd >= 0;
	if (code->is_out_of_date && !was_out_of_date)
		emit_message(code->context->emitter, MESSAGE_PROBLEM,
			     "new code in PID %u has no name, or that of the code that it "
			     "replaced: it was %s",
			     code->owner.status.pid, code->advice);
}

static void adopt_symbols(void *owner, void *argument)
{
	struct read_job *job = argument;
	struct jit_code *code = owner;

	code->is_reading = false;
	if (job->added.count)
		perf_map_update(&code->map, &job->added);
	vec_free(&job->added);
	code->is_full = code->map.symbols.count >= MOST_SYMBOLS;
	code->is_behind = code->position.is_behind;
	note_refusal(code);
	rename_sites(code);
	if (code->fd < 0 && !code->inherited && !code->is_explained &&
	    code->sites.count >= SITES_WORTH_A_MESSAGE) {
		emit_message(code->context->emitter, MESSAGE_INFO,
			     "some code in PID %u has no names: it was %s", code->owner.status.pid,
			     code->advice);
		code->is_explained = true;
	}
}

static void start_reading(struct jit_code *code, bool is_first)
{
	struct read_job *job = NEW(struct read_job);

	job->code = code;
	job->is_first = is_first;
	job->room = MOST_SYMBOLS - MIN(code->map.symbols.count, MOST_SYMBOLS);
	code->is_reading = true;
	snprintf(job->path, sizeof(job->path), MAP_PATH, code->owner.status.inner_pid);
	jobs_submit(code->context->jobs, &loader_queue,
		    (struct job_plan){
			    job, read_map, code, adopt_symbols,
			    .file = { job->path, code->fd < 0 ? code->root : code->fd, NULL } });
}

static void start_once(struct jit_code *code)
{
	if (code->image)
		return;
	code->image = emit_image(code->context->emitter,
				 (struct image){ .kind = IMAGE_JIT, .name = "[jit]" });
	meet_process(code);
	start_reading(code, true);
}

/* Takes over the frames that another runtime could not name. */
static bool weave(void *state, struct user_frames *stack)
{
	struct jit_code *code = state;

	code->is_explained |= stack->has_reader;
	vec_foreach(frame, &stack->frames) {
		if (frame->raw.kind != FRAME_RUNTIME || !frame->location)
			continue;
		start_once(code);
		if (!code->map.symbols.count)
			break;
		if (script_names_is_unknown(code->names, frame->location))
			frame->location = 0;
	}
	return true;
}

static uint32_t locate(void *state, struct raw_frame frame)
{
	struct jit_code *code = state;

	if (frame.kind != FRAME_RUNTIME)
		return 0;

	struct map_entry *entry = map_insert(&code->sites, frame.address);
	start_once(code);
	if (!entry->pointer) {
		struct jit_site *added = entry->pointer = NEW(struct jit_site);

		added->site = (struct code_site){ 0, code->image, function_at(code, frame.address),
						  frame.address };
		inlines_name_site(code->context, NULL, &added->site);
	}
	return ((const struct jit_site *)entry->pointer)->site.location;
}

static void release(void *state)
{
	struct jit_code *code = state;

	file_close(&code->root);
	foreign_close(&code->fd);
	inherited_map_release(code->inherited);
	inherited_map_release(code->handed_down);
	perf_map_free(&code->map);
	map_free_pointers(&code->sites);
	free(code->advice);
	free(code);
}

/* The map is read once more when its program has gone. */
static bool update(void *state, bool has_program_gone)
{
	struct jit_code *code = state;

	if (code->image && !code->is_reading && !code->is_finished) {
		code->is_finished = has_program_gone;
		start_reading(code, false);
	}
	return code->is_reading;
}

const struct runtime_ops perf_map_runtime = {
	.attach = attach,
	.fork = fork_code,
	.weave = weave,
	.locate = locate,
	.update = update,
	.release = release,
};
