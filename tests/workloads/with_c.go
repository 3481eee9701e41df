// with_c: as gopher, but with cgo, so that a C linker puts other code in front of Go's.
package main

// static int rounds(void) { return 100; }
import "C"

type counter struct{ sum uint64 }

//go:noinline
func (c *counter) inner() {
	for i := uint64(0); i < 1000000; i++ {
		c.sum = c.sum*31 + i
	}
}

//go:noinline
func outer(c *counter, rounds int) {
	for round := 0; round < rounds; round++ {
		c.inner()
	}
}

func main() {
	outer(&counter{}, int(C.rounds()))
}
