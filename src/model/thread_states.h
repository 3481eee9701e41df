/* The frames that say what a thread was waiting for. */
#pragma once

#include "model/emitter.h"

/* On top of the stack of a slow call, for time that it has run somewhere below that. */
#define UNSAMPLED_NAME "[not sampled]"

/* "running", or the name of the state's frame. */
const char *thread_state_name(enum thread_state state);
/* The stack with the frame of a state on top. A running thread has none. */
uint32_t thread_state_emit(struct emitter *emitter, uint32_t stack, enum thread_state state);
/* Of a stack that ends in this function. */
enum thread_state thread_state_of(const struct function *leaf);
