// One goroutine sleeps while another, on the same thread, makes calls. Prints the time of the sleeps.
package main

import (
	"fmt"
	"runtime"
	"time"
)

var count int

//go:noinline
func busy() { count++ }

//go:noinline
func nap() { time.Sleep(100 * time.Millisecond) }

func main() {
	runtime.GOMAXPROCS(1)
	go func() {
		for {
			for i := 0; i < 100; i++ {
				busy()
			}
			runtime.Gosched()
		}
	}()
	start := time.Now()
	for i := 0; i < 3; i++ {
		nap()
	}
	fmt.Println(time.Since(start).Nanoseconds())
}
