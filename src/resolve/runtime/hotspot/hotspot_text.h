/* Java's strings as UTF-8, and the names that functop gives to methods. The caller frees each. */
#pragma once

#include "base/text.h"

/* From a class file's kind of UTF-8. NULL if it is empty or not that. */
char *hotspot_text_of_symbol(const uint8_t *bytes, size_t size, bool is_cut);
/* "com.example.Cache.lookup". `class` is as the JVM has it, with slashes. */
NEVER_NULL char *hotspot_text_function(const char *class, const char *method);
/* "com/example/Cache.java"; or the name of its class file if `source_file` is NULL. */
NEVER_NULL char *hotspot_text_path(const char *class, const char *source_file);
