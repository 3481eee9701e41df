#include "linux/pressure.h"

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/file.h"

#include <errno.h>
#include <unistd.h>

#define TOTAL_FIELD " total="

const char *const pressure_names[PRESSURE_RESOURCE_COUNT] = { "cpu", "io", "memory" };

static char *path_of(const char *cgroup, enum pressure_resource resource)
{
	return cgroup ? xasprintf("%s/%s.pressure", cgroup, pressure_names[resource])
		      : xasprintf("/proc/pressure/%s", pressure_names[resource]);
}

bool pressure_is_in_cgroup(const char *cgroup, enum pressure_resource resource)
{
	char *path = path_of(cgroup, resource);
	bool exists = !access(path, F_OK);

	free(path);
	return exists;
}

/* The first line is "some avg10=0.00 avg60=0.00 avg300=0.00 total=MICROSECONDS". */
bool pressure_read(const char *cgroup, enum pressure_resource resource, uint64_t *stalled,
		   struct error *error)
{
	char *path = path_of(cgroup, resource), *text = file_read(AT_FDCWD, "%s", path);
	const char *total = text ? strstr(text, TOTAL_FIELD) : NULL;
	bool is_off = !text && !cgroup && (errno == ENOENT || errno == EOPNOTSUPP);
	bool is_read = total;

	if (total)
		*stalled = strtoull(total + strlen(TOTAL_FIELD), NULL, 10) * MICROSECOND;
	else
		error_format(error, false, "cannot read %s: %s%s", path,
			     text ? "it has no total" : descriptors_strerror(errno),
			     is_off ? ". It takes a kernel with CONFIG_PSI, and some of those must "
				      "be booted with psi=1"
				    : "");
	free(text);
	free(path);
	return is_read;
}
