/*
 * mover HOW MILLISECONDS [LIBRARY]: moves all its code, or all of the library's, to other memory at
 * the same address, as loaders of huge pages do. Then it calls hot() 100 times, below the library's
 * call_back() if there is one. It stops at a gate before the move, after it, and at its end.
 *
 * HOW is mprotect, mremap or memfd. `none` moves nothing; `other` unloads the library, and runs
 * code of its own making where that was.
 */
#include "spin.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 4096UL
#define RUNNABLE (PROT_READ | PROT_EXEC)

struct text {
	uintptr_t inside;
	char *start;
	size_t size;
};

static long milliseconds;

KEEP static void hot(int turn)
{
	if (!turn)
		spin(milliseconds);
	sink++;
}

KEEP static void work(void)
{
	for (int turn = 0; turn < 100; turn++)
		hot(turn);
}

static int find_text(struct dl_phdr_info *file, size_t size, void *data)
{
	struct text *text = data;

	(void)size;
	for (int i = 0; i < file->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
		uintptr_t start = file->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_LOAD && text->inside - start < segment->p_memsz) {
			text->start = (char *)(start & -PAGE);
			text->size =
				((start + segment->p_memsz + PAGE - 1) & -PAGE) - (start & -PAGE);
		}
	}
	return 0;
}

/* Each way takes one system call, so the code that asks for it may be among what is moved. */
static void move(const char *how, struct text text)
{
	if (!strcmp(how, "memfd")) {
		int fd = memfd_create("text", 0);

		if (write(fd, text.start, text.size) < 0 ||
		    mmap(text.start, text.size, RUNNABLE, MAP_SHARED | MAP_FIXED, fd, 0) ==
			    MAP_FAILED)
			exit(1);
		return;
	}

	void *copy =
		mmap(NULL, text.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(copy, text.start, text.size);
	mprotect(copy, text.size, RUNNABLE);
	if (mremap(copy, text.size, text.size, MREMAP_MAYMOVE | MREMAP_FIXED, text.start) ==
	    MAP_FAILED)
		exit(1);
	/* Unlike mremap(), this is reported to a profiler. */
	if (!strcmp(how, "mprotect"))
		mprotect(text.start, text.size, RUNNABLE | PROT_WRITE);
}

KEEP static void run_other_code(void *library, struct text text)
{
	/* push %rbp; mov %rsp, %rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
	static const unsigned char count_down[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
						    0xcf, 0x75, 0xfb, 0x5d, 0xc3 };

	dlclose(library);
	if (mmap(text.start, text.size, RUNNABLE | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
		exit(1);
	memcpy((void *)text.inside, count_down, sizeof(count_down));
	wait_at_gate();
	for (long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
		((void (*)(long))text.inside)(1000000);
}

int main(int argc, char **argv)
{
	void *library = argc > 3 ? dlopen(argv[3], RTLD_NOW) : NULL;
	void (*call_back)(void (*)(void)) = library ? dlsym(library, "call_back") : NULL;
	struct text text = { .inside = call_back ? (uintptr_t)call_back : (uintptr_t)hot };

	milliseconds = argument_or(argc, argv, 2, 200);
	dl_iterate_phdr(find_text, &text);
	wait_at_gate();
	if (library && !strcmp(argv[1], "other")) {
		run_other_code(library, text);
	} else {
		if (strcmp(argv[1], "none") != 0)
			move(argv[1], text);
		wait_at_gate();
		if (call_back)
			call_back(work);
		else
			work();
	}
	wait_at_gate();
	return 0;
}
