/*
 * The few of the kernel's types that our programs read. For each program that it loads, libbpf
 * parses all the types that it is given, and searches them once for each of ours.
 */
#pragma once

#include <bpf/btf.h>

/* A file in memory with the kernel's structures that share a name with one of `ours`; or -1. */
int btf_excerpt_make(const struct btf *ours);
