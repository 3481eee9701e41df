// gopher: all time is in main.main > main.outer > main.(*counter).inner.
package main

type counter struct{ sum uint64 }

//go:noinline
func (c *counter) inner() {
	for i := uint64(0); i < 1000000; i++ {
		c.sum = c.sum*31 + i
	}
}

//go:noinline
func outer(c *counter) {
	for round := 0; round < 200; round++ {
		c.inner()
	}
}

func main() {
	outer(&counter{})
}
