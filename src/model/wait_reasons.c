#include "model/wait_reasons.h"

#include "base/text.h"

enum {
	/* A lock's own code lies within so many frames of the kernel. */
	LOCK_DEPTH = 8
};

/* By a part of the name of a function of the kernel. The innermost that has one decides. */
static const struct {
	const char *part;
	enum wait_reason reason;
} kernel_reasons[] = {
	{ "futex_lock_pi", REASON_LOCK },   { "futex", REASON_CONDITION },
	{ "semtimedop", REASON_CONDITION }, { "nanosleep", REASON_TIME },
	{ "ep_poll", REASON_EVENTS },	    { "epoll", REASON_EVENTS },
	{ "sys_poll", REASON_EVENTS },	    { "do_select", REASON_EVENTS },
	{ "sys_select", REASON_EVENTS },    { "io_uring_enter", REASON_EVENTS },
	{ "io_getevents", REASON_EVENTS },  { "mutex_lock", REASON_LOCK },
	{ "rwsem_down", REASON_LOCK },	    { "flock", REASON_LOCK },
	{ "setlk", REASON_LOCK },	    { "do_wait", REASON_CHILD },
	{ "sys_wait", REASON_CHILD },	    { "vfork", REASON_CHILD },
	{ "sigsuspend", REASON_SIGNAL },    { "sigtimedwait", REASON_SIGNAL },
	{ "sys_pause", REASON_SIGNAL },	    { "handle_mm_fault", REASON_MEMORY },
	{ "recvmsg", REASON_INPUT },	    { "accept", REASON_INPUT },
	{ "vfs_read", REASON_INPUT },	    { "sys_read", REASON_INPUT },
	{ "sys_recv", REASON_INPUT },	    { "sendmsg", REASON_OUTPUT },
	{ "vfs_write", REASON_OUTPUT },	    { "sys_write", REASON_OUTPUT },
	{ "sys_send", REASON_OUTPUT },	    { "fsync", REASON_OUTPUT },
	{ "worker_thread", REASON_EVENTS }, { "kthread", REASON_EVENTS },
};

static enum wait_reason kernel_reason(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(kernel_reasons); i++)
		if (strstr(name, kernel_reasons[i].part))
			return kernel_reasons[i].reason;
	return REASON_UNKNOWN;
}

enum wait_channel wait_channel_of(const struct stack_figures *stack)
{
	/* By the start of the name. Some kernels have anon_ before that of a pipe's functions. */
	static const struct {
		const char *start;
		enum wait_channel channel;
	} signs[] = {
		{ "sock_", CHANNEL_SOCKET },	   { "sk_", CHANNEL_SOCKET },
		{ "unix_", CHANNEL_SOCKET },	   { "inet", CHANNEL_SOCKET },
		{ "tcp_", CHANNEL_SOCKET },	   { "__skb_", CHANNEL_SOCKET },
		{ "netlink_", CHANNEL_SOCKET },	   { "pipe_", CHANNEL_PIPE },
		{ "anon_pipe_", CHANNEL_PIPE },	   { "fifo_", CHANNEL_PIPE },
		{ "n_tty_", CHANNEL_TERMINAL },	   { "tty_", CHANNEL_TERMINAL },
		{ "jbd2_log_wait", CHANNEL_DISK }, { "vfs_fsync", CHANNEL_DISK },
		{ "do_fsync", CHANNEL_DISK },	   { "ksys_sync", CHANNEL_DISK },
		{ "xlog_wait", CHANNEL_DISK },
	};

	for (size_t i = 0; i < stack->count; i++)
		for (size_t j = 0;
		     stack->frames[i]->image->kind == IMAGE_KERNEL && j < ARRAY_SIZE(signs); j++)
			if (text_starts_with(stack->frames[i]->name, signs[j].start))
				return signs[j].channel;
	return CHANNEL_UNKNOWN;
}

/* The libraries that come with Java or Node. */
static bool is_of_platform(const struct function *function)
{
	static const struct {
		const char *language, *start;
	} paths[] = {
		{ "java", "java/" }, { "java", "javax/" },	{ "java", "jdk/" },
		{ "java", "sun/" },  { "javascript", "node:" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		if (!strcmp(function->image->language, paths[i].language) &&
		    text_starts_with(function->image->path, paths[i].start))
			return true;
	return false;
}

bool function_is_own(const struct function *function)
{
	static const char *const libraries[] = { "libc.so",  "libc-",	  "libpthread",
						 "libm.so",  "libstdc++", "libc++",
						 "libgcc_s", "ld-",	  "[vdso]" };
	/* They are the same libraries', in a static program or inlined. */
	static const char *const names[] = { "__", "pthread_", "std::", "futex_" };

	if (function->flags & (FUNCTION_MARKER | FUNCTION_UNNAMED) ||
	    function->image->kind == IMAGE_KERNEL || is_of_platform(function))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++)
		if (text_starts_with(function->image->name, libraries[i]))
			return false;
	for (size_t i = 0; !function_is_in_script(function) && i < ARRAY_SIZE(names); i++)
		if (text_starts_with(function->name, names[i]))
			return false;
	return true;
}

/* The types of its parameters do not count, and neither do "block" and "clock". */
static bool is_about_lock(const struct function *function)
{
	const char *name = function->name, *end = name + strcspn(name, "(<");

	/* Every wait of Java's goes through LockSupport, and jvm_reason() knows its locks. */
	if (is_of_platform(function))
		return false;
	for (const char *at = name; at < end; at++)
		if (text_starts_with(at, "Lock") || !strncasecmp(at, "mutex", strlen("mutex")) ||
		    (text_starts_with(at, "lock") && (at == name || !strchr("bBcC", at[-1]))))
			return true;
	return false;
}

/* Python makes its conditions and queues of locks. */
static bool is_about_condition(const struct function *function)
{
	return strstr(function->name, "Condition.wait") || strstr(function->name, "SimpleQueue");
}

static bool is_own_script(const struct function *function)
{
	return function_is_in_script(function) && function_is_own(function);
}

/* A JVM makes all its waits of one condition variable. The innermost of these says what for. */
static enum wait_reason jvm_reason(const struct stack_figures *stack)
{
	static const struct {
		const char *start;
		enum wait_reason reason;
	} signs[] = {
		{ "ObjectMonitor::enter", REASON_LOCK },
		{ "ObjectMonitor::exit", REASON_LOCK },
		{ "java.lang.Object.", REASON_CONDITION },
		{ "java.lang.Thread.sleep", REASON_TIME },
		{ "java.util.concurrent.locks.AbstractQueuedSynchronizer$Condition",
		  REASON_CONDITION },
		{ "java.util.concurrent.locks.Reentrant", REASON_LOCK },
		{ "java.util.concurrent.locks.StampedLock", REASON_LOCK },
	};

	for (size_t i = 0; i < stack->count; i++) {
		const struct function *frame = stack->frames[i];

		for (size_t j = 0; j < ARRAY_SIZE(signs); j++)
			if (text_starts_with(frame->name, signs[j].start))
				return signs[j].reason;
		if (is_own_script(frame))
			break;
	}
	return REASON_UNKNOWN;
}

static const struct function *first_that(const struct stack_figures *stack,
					 bool (*fits)(const struct function *function))
{
	for (size_t i = 0; i < stack->count; i++)
		if (fits(stack->frames[i]))
			return function_original(stack->frames[i]);
	return NULL;
}

static const struct function *first_named(const struct stack_figures *stack, bool is_in_kernel)
{
	for (size_t i = 0; i < stack->count; i++)
		if (!(stack->frames[i]->flags & FUNCTION_MARKER) &&
		    (stack->frames[i]->image->kind == IMAGE_KERNEL) == is_in_kernel)
			return stack->frames[i];
	return NULL;
}

/* What the first frames of user code are about. */
struct user_signs {
	bool has_library_lock, has_condition, has_gil;
	const struct function
		*own_lock; /* the outermost function of a lock that the program has made itself */
};

static struct user_signs read_user_frames(const struct stack_figures *stack)
{
	struct user_signs signs = { 0 };

	for (size_t i = 0, depth = 0; i < stack->count; i++) {
		const struct function *frame = stack->frames[i];

		signs.has_gil |= frame->flags & FUNCTION_MARKER && strstr(frame->name, "GIL");
		signs.has_condition |= is_about_condition(frame);
		if (frame->flags & FUNCTION_MARKER || frame->image->kind == IMAGE_KERNEL ||
		    depth >= LOCK_DEPTH)
			continue;
		depth += !function_is_inlined(frame);
		if (is_about_lock(frame) && function_is_own(frame))
			signs.own_lock = frame;
		else if (is_about_lock(frame))
			signs.has_library_lock = true;
	}
	return signs;
}

void wait_reasons_read(struct stack_figures *stack, bool is_waker)
{
	struct user_signs signs = read_user_frames(stack);
	enum wait_reason reason = REASON_UNKNOWN;

	for (size_t i = 0; !reason && i < stack->count; i++)
		if (stack->frames[i]->image->kind == IMAGE_KERNEL)
			reason = kernel_reason(stack->frames[i]->name);

	enum wait_reason of_jvm =
		is_waker || reason == REASON_CONDITION ? jvm_reason(stack) : REASON_UNKNOWN;

	/* A program can make a lock of a futex, a semaphore or anything that it can poll. */
	bool is_lock = (is_waker || reason == REASON_CONDITION || reason == REASON_EVENTS) &&
		       !of_jvm && !signs.has_condition &&
		       (signs.has_library_lock || signs.own_lock);
	stack->reason = signs.has_gil ? REASON_GIL : is_lock ? REASON_LOCK : of_jvm ?: reason;
	stack->place = first_that(stack, is_own_script) ?: first_that(stack, function_is_in_script)
			       ?: (is_lock && !signs.has_library_lock ? signs.own_lock : first_that(stack, function_is_own))
			       ?: first_named(stack, false) ?: first_named(stack, true);
}

bool wait_reason_is_idle(enum wait_reason reason)
{
	return reason == REASON_CONDITION || reason == REASON_TIME || reason == REASON_INPUT ||
	       reason == REASON_EVENTS || reason == REASON_CHILD || reason == REASON_SIGNAL;
}
