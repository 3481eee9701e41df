/* All programs are one object, so that they share their maps. Each is loaded when it is needed. */
#include "graph.h"
#include "identify.h"
#include "kernel_probe.h"
#include "leaks.h"
#include "slow_hooks.h"

/* The helpers that read memory need a licence that is compatible with the GPL. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";
