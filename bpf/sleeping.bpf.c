/*
 * The same object again, for the programs that may sleep. A variable will not do: a recent verifier
 * refuses the others a shared function that can sleep, even if it never would.
 */
#define MAY_SLEEP 1
#include "functop.bpf.c" /* NOLINT(bugprone-suspicious-include) */
