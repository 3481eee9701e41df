// switching KIND COUNT: does its work where the Go runtime has changed stacks.
package main

/*
#include <unistd.h>

extern void calledBack(void);

static __attribute__((noinline)) void c_spin(void) { for (volatile int i = 0; i < 1000000; i++); }
static __attribute__((noinline)) void c_nap(void) { usleep(10000); __asm__(""); }
static __attribute__((noinline)) void c_call_back(void) { calledBack(); __asm__(""); }
*/
import "C"

import (
	"os"
	"runtime"
	"strconv"
	"time"
)

var sink int64

//go:noinline
func inC() { C.c_spin(); sink++ }

//go:noinline
func napInC() { C.c_nap(); sink++ }

//go:noinline
func throughC() { C.c_call_back(); sink++ }

//export calledBack
func calledBack() { inGoAgain() }

//go:noinline
func inGoAgain() {
	for i := int64(0); i < 1000000; i++ {
		sink = sink*31 + i
	}
}

//go:noinline
func inClock() {
	for i := 0; i < 10000; i++ {
		sink += time.Now().UnixNano()
	}
}

var text = make([]byte, 1000)

// The runtime prints a stack on the system stack.
//
//go:noinline
func onSystemStack() {
	for i := 0; i < 300; i++ {
		sink += int64(runtime.Stack(text, false))
	}
}

//go:noinline
func inScheduler() {
	for i := 0; i < 5000; i++ {
		runtime.Gosched()
	}
}

func main() {
	kinds := map[string]func(){"c": inC, "nap": napInC, "callback": throughC, "clock": inClock,
		"system": onSystemStack, "scheduler": inScheduler}
	count, _ := strconv.Atoi(os.Args[2])
	for i := 0; i < count; i++ {
		kinds[os.Args[1]]()
	}
}
