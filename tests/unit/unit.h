#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

void unit_register(const char *name, CMUnitTestFunction function);

/* TEST(vec_grows) { ... } defines a test and adds it to the program. */
#define TEST(name)                                                                                 \
	static void test_##name(void **);                                                          \
	__attribute__((constructor)) static void register_##name(void)                             \
	{                                                                                          \
		unit_register(#name, test_##name);                                                 \
	}                                                                                          \
	static void test_##name(__attribute__((unused)) void **unused_state)
