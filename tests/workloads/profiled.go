// profiled: writes Go's own cpu, heap, block and mutex profiles, each as NAME.pprof.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

var (
	sum  uint64
	kept [][]byte
)

func mix(i uint64) {
	sum = sum*31 + i*i/7 // the inlined line
}

//go:noinline
func churn(steps uint64) {
	for i := uint64(0); i < steps; i++ {
		mix(i)
	}
}

//go:noinline
func keep() {
	for i := range kept {
		kept[i] = make([]byte, 4096)
	}
}

//go:noinline
func hold(lock *sync.Mutex) {
	time.Sleep(50 * time.Millisecond)
	lock.Unlock()
}

//go:noinline
func await(lock *sync.Mutex) {
	go hold(lock)
	lock.Lock()
}

func create(name string) *os.File {
	file, err := os.Create(name + ".pprof")
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	runtime.MemProfileRate = 1
	runtime.SetBlockProfileRate(1)
	runtime.SetMutexProfileFraction(1)
	pprof.StartCPUProfile(create("cpu"))
	churn(300000000)
	pprof.StopCPUProfile()

	kept = make([][]byte, 100)
	keep()
	keep()
	var lock sync.Mutex
	lock.Lock()
	for i := 0; i < 3; i++ {
		await(&lock)
	}
	runtime.GC()
	runtime.GC()
	for _, name := range []string{"heap", "block", "mutex"} {
		pprof.Lookup(name).WriteTo(create(name), 0)
	}
}
