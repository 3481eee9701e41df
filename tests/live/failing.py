"""Making a running functop run out of memory. The host and the guests both do."""
import resource
import sys

# After its gate it runs a program so large that functop needs more memory to read it.
THEN_A_LARGE_PROGRAM = f"echo ready; read go; exec {sys.executable} -c 'while True: pass'"
OUT_OF_MEMORY = "functop: out of memory, with `ulimit -d` at 4 kB; raise that limit"


def take_memory_from(pid):
    resource.prlimit(pid, resource.RLIMIT_DATA, (4096, 4096))
