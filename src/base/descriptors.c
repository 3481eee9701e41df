#include "base/descriptors.h"

#include "base/fatal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>

static atomic_uint shortages;
static atomic_int last_cause;

static void count_shortage(int cause)
{
	last_cause = cause;
	shortages++;
}

int descriptor_noted(int fd)
{
	if (fd < 0 && (errno == EMFILE || errno == ENFILE))
		count_shortage(errno);
	return fd;
}

int descriptor_required(int fd)
{
	if (fd < 0)
		fatal_exit("cannot go on: %s", descriptors_strerror(errno));
	return fd;
}

int descriptor_copy(int fd)
{
	return descriptor_noted(fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

unsigned descriptors_shortages(void)
{
	return shortages;
}

bool descriptors_sufficed(unsigned before, struct error *error)
{
	return shortages == before || error_set(error, "%s", descriptors_strerror(last_cause));
}

/* It opens none, since that would take them from other threads. The highest go last. */
bool descriptors_are_spare(unsigned count)
{
	struct rlimit limit;
	int cause = errno;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return true;
	for (int fd = (int)MIN(limit.rlim_cur, INT_MAX); count && fd--;)
		count -= fcntl(fd, F_GETFD) < 0;
	if (count)
		count_shortage(EMFILE);
	errno = cause;
	return !count;
}

void descriptors_take_blame(struct error *error)
{
	bool is_bad_request = error->bad_request;

	if (!strstr(error->message, "ulimit -n"))
		descriptors_sufficed(0, error);
	error->bad_request = is_bad_request;
}

const char *descriptors_strerror(int cause)
{
	return cause == EMFILE ? OUT_OF_DESCRIPTORS : strerror(cause);
}
