// growing: 8 goroutines each call climb 201 times, deep enough for their stacks to be moved.
package main

import (
	"os"
	"runtime"
	"sync"
)

//go:noinline
func climb(depth int) int {
	var room [256]byte

	room[depth] = 1
	if depth == 0 {
		runtime.Gosched()
		return 0
	}
	return climb(depth-1) + int(room[depth])
}

//go:noinline
func expedition() {
	if climb(200) != 200 {
		os.Exit(1)
	}
}

func main() {
	var done sync.WaitGroup

	for i := 0; i < 8; i++ {
		done.Add(1)
		go func() {
			defer done.Done()
			expedition()
		}()
	}
	done.Wait()
}
