/* An addon for Node: work(callback) spends time of its own, and then calls back into JavaScript. */
#include <node_api.h>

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

NAPI_MODULE_INIT()
{
	napi_value work;

	napi_create_function(env, "work", NAPI_AUTO_LENGTH, work_in_addon, NULL, &work);
	napi_set_named_property(env, exports, "work", work);
	return exports;
}
