/* loader MILLISECONDS LIBRARY...: loads, runs and unloads each in turn, at the same address. */
#include "spin.h"

#include <dlfcn.h>

int main(int argc, char **argv)
{
	for (int i = 2; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		void (*run)(long) = library ? (void (*)(long))dlsym(library, "plugin_run") : NULL;

		if (!run)
			return 1;
		wait_at_gate();
		run(argument_or(argc, argv, 1, 0));
		dlclose(library);
	}
	return 0;
}
