/* embedder LIBPYTHON CODE: loads Python itself, and runs the code from a thread of its own. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static void *python;

#define CALL(result, name, ...) ((result(*)())dlsym(python, name))(__VA_ARGS__)

static void *run_plugin(void *code)
{
	int state = CALL(int, "PyGILState_Ensure");
	int failure = CALL(int, "PyRun_SimpleString", code);

	CALL(void, "PyGILState_Release", state);
	return failure ? NULL : code;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	void *result;

	if (argc != 3 || !(python = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL))) {
		fprintf(stderr, "embedder: %s\n", dlerror() ?: "LIBPYTHON CODE");
		return 2;
	}
	CALL(void, "Py_Initialize");
	CALL(void *, "PyEval_SaveThread");
	pthread_create(&thread, NULL, run_plugin, argv[2]);
	pthread_join(thread, &result);
	return !result;
}
