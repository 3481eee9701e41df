#include "symbols/arch/capstone_library.h"

#include <dlfcn.h>
#include <pthread.h>

#ifdef STATIC_BINARY
#define ADDRESS_OF(name) cs_##name,

struct capstone_functions cs = { CAPSTONE_FUNCTIONS(ADDRESS_OF) };

bool capstone_load(UNUSED struct error *error)
{
	return true;
}
#else
#define AS_TEXT(number) #number
#define LIBRARY_OF(major) "libcapstone.so." AS_TEXT(major)
#define FIND(name) &&(cs.name = (__typeof__(cs.name))dlsym(library, "cs_" #name))

struct capstone_functions cs;

bool capstone_load(struct error *error)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static bool has_loaded;

	pthread_mutex_lock(&lock);
	if (!has_loaded) {
		void *library = dlopen(LIBRARY_OF(CS_API_MAJOR), RTLD_NOW);

		has_loaded = library CAPSTONE_FUNCTIONS(FIND);
	}

	bool is_loaded =
		has_loaded || error_set(error, "cannot load the disassembler: %s", dlerror());
	pthread_mutex_unlock(&lock);
	return is_loaded;
}
#endif
