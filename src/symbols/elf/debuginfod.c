#include "symbols/elf/debuginfod.h"

#include "symbols/elf/elf_file.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>

/* Loaded on first use: it brings in curl and a TLS library, which would slow every start. */
#define LIBRARY "libdebuginfod.so.1"

static struct {
	bool loaded;
	__typeof__(debuginfod_begin) *begin;
	__typeof__(debuginfod_end) *end;
	__typeof__(debuginfod_find_debuginfo) *find_debuginfo;
	__typeof__(debuginfod_set_progressfn) *set_progressfn;
	__typeof__(debuginfod_set_user_data) *set_user_data;
	__typeof__(debuginfod_get_user_data) *get_user_data;
} api;

#ifdef STATIC_BINARY
/* The library would bring in a second C library, maybe of another version. */
#define ADVICE "a static functop cannot download; fetch the files yourself, and use --symfs"

static void load_library(void)
{
}
#else
#define ADVICE LIBRARY " cannot be loaded; install libdebuginfod"

static void load_library(void)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);

#define LOAD(name) (api.name = (__typeof__(api.name))dlsym(library, "debuginfod_" #name))
	api.loaded = library && LOAD(begin) && LOAD(end) && LOAD(find_debuginfo) &&
		     LOAD(set_progressfn) && LOAD(set_user_data) && LOAD(get_user_data);
#undef LOAD
}
#endif

static int report_progress(debuginfod_client *client, long bytes, long total)
{
	struct download_progress *progress = api.get_user_data(client);

	progress->bytes = (uint64_t)MAX(bytes, 0);
	progress->total = (uint64_t)MAX(total, 0);
	return progress->cancelled;
}

bool debuginfod_is_wanted(void)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);

	return urls && urls[strspn(urls, " ")];
}

bool debuginfod_check(struct error *error)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load_library);
	return api.loaded || error_set(error, "DEBUGINFOD_URLS is set, but " ADVICE);
}

int debuginfod_fetch(const char *build_id, struct download_progress *progress, struct error *error)
{
	*error = (struct error){ 0 };
	if (!debuginfod_check(error))
		return -1;

	debuginfod_client *client = api.begin();
	if (!client) {
		error_format(error, false, "debuginfod: cannot start a client");
		return -1;
	}
	progress->bytes = progress->total = 0;
	api.set_user_data(client, progress);
	api.set_progressfn(client, report_progress);

	int fd = progress->cancelled
			 ? -ENOENT
			 : api.find_debuginfo(client, (const unsigned char *)build_id, 0, NULL);
	api.end(client);
	if (fd < 0 && fd != -ENOENT && !progress->cancelled)
		error_format(error, false, "debuginfod: %s; check DEBUGINFOD_URLS", strerror(-fd));
	return elf_file_keep_if_build(MAX(fd, -1), build_id);
}
