/* The same object again, for Linux 5.10 to 6.0. build.h says what differs. */
#define IS_LEGACY 1
#include "functop.bpf.c" /* NOLINT(bugprone-suspicious-include) */
