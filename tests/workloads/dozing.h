/*
 * Given to -include, has a workload rest for most of its time. An emulated machine's CPUs share one
 * thread, so a workload that only has to show up would halve the speed of all else.
 */
#pragma once

#include "workload.h"

#include <unistd.h>

#define cpu_milliseconds() (usleep(8000), cpu_milliseconds())
