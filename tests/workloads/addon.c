/* An addon for Node: work(callback) spends time of its own, and then calls back into JavaScript. */
#include <stddef.h>
#include <stdint.h>

/* Node-API never changes, so this needs the headers of no release. */
typedef void *napi_env, *napi_value, *napi_callback_info;
int napi_get_cb_info(napi_env, napi_callback_info, size_t *, napi_value *, napi_value *, void **);
int napi_call_function(napi_env, napi_value, napi_value, size_t, const napi_value *, napi_value *);
int napi_create_function(napi_env, const char *, size_t,
			 napi_value (*)(napi_env, napi_callback_info), void *, napi_value *);
int napi_set_named_property(napi_env, napi_value, const char *, napi_value);

static volatile unsigned sink;

__attribute__((noinline)) static void spin_in_addon(void)
{
	for (unsigned i = 0; i < 200000; i++)
		sink = i;
}

static napi_value work_in_addon(napi_env env, napi_callback_info call)
{
	napi_value callback, receiver, result = NULL;

	napi_get_cb_info(env, call, &(size_t){ 1 }, &callback, &receiver, NULL);
	spin_in_addon();
	napi_call_function(env, receiver, callback, 0, NULL, &result);
	return result;
}

napi_value napi_register_module_v1(napi_env env, napi_value exports)
{
	napi_value work;

	napi_create_function(env, "work", SIZE_MAX, work_in_addon, NULL, &work);
	napi_set_named_property(env, exports, "work", work);
	return exports;
}
