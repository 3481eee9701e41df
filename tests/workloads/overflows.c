/* overflows MODE [COUNT]: at each gate, does more of one thing than functop has room for. */
#include "spin.h"

#include <dlfcn.h>
#include <linux/bpf.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum ending {
	RETURN,
	ESCAPE,
	WAIT
};

static long count;
static jmp_buf escape;
static sem_t has_begun, may_end;

KEEP void leaf(void)
{
	sink++;
}

KEEP void visit(enum ending ending)
{
	if (ending == ESCAPE)
		_longjmp(escape, 1);
	if (ending == WAIT) {
		sem_post(&has_begun);
		sem_wait(&may_end);
	}
	sink++;
}

KEEP static void visit_below(long bytes, enum ending ending)
{
	volatile char room[bytes];

	room[0] = 0;
	if (!_setjmp(escape))
		visit(ending);
	sink += room[0];
}

static void *visit_and_wait(void *unused)
{
	visit(WAIT);
	return unused;
}

/* Leaves calls open, each at its own place on the stack, while an older one lasts. */
static void abandon(long first, long last)
{
	pthread_t thread;

	sem_init(&has_begun, 0, 0);
	sem_init(&may_end, 0, 0);
	pthread_create(&thread, NULL, visit_and_wait, NULL);
	sem_wait(&has_begun);

	long began = clock_nanoseconds();
	for (long i = first; i <= last; i++)
		visit_below(16 * i, ESCAPE);
	printf("%ld\n", clock_nanoseconds() - began);
	fflush(stdout);
	sem_post(&may_end);
	pthread_join(thread, NULL);
}

static void visits(void)
{
	for (int i = 0; i < 100; i++)
		visit(RETURN);
}

static void abandon_in_a_child(void)
{
	if (!fork()) {
		abandon(1, count);
		wait_at_gate();
		abandon(count + 1, count + 13000);
		_exit(0);
	}
	wait(NULL);
	wait_at_gate();
	visits();
}

/* Each path has a stack of its own. */
KEEP void fork_in_the_road(int depth, long path) /* NOLINT(misc-no-recursion) */
{
	if (!depth) {
		leaf();
		sink++;
	} else if (path & 1) {
		fork_in_the_road(depth - 1, path >> 1);
		sink += 2;
	} else {
		fork_in_the_road(depth - 1, path >> 1);
		sink ^= 3;
	}
}

static void paths(void)
{
	for (long path = 0; path < count; path++)
		fork_in_the_road(40, path);
}

static void deep(void)
{
	fork_in_the_road((int)count, 0);
}

/* Its frame is described by an expression, which the kernel cannot follow. */
KEEP static void realigned(long bytes)
{
	_Alignas(64) volatile char aligned[64];
	volatile char room[bytes];

	/* The pages between are never touched, and a copy must get past them. */
	room[0] = aligned[0] = 0;
	leaf();
	sink += aligned[0] + room[0];
}

static void copies(void)
{
	for (long i = 0; i < count; i++)
		realigned(16 * 1024L);
}

static void library(void)
{
	if (!dlopen("libm.so.6", RTLD_NOW))
		exit(1);
}

static void allocations(void)
{
	for (int i = 0; i < 100; i++) {
		void *volatile memory = malloc(1000);

		free(memory);
	}
}

KEEP void nine(int a, int b, int c, int d, int e, int f, int g, int h, int i)
{
	sink += a + b + c + d + e + f + g + h + i;
}

static void arguments(void)
{
	nine(1, 2, 3, 4, 5, 6, 7, 8, 9);
}

KEEP void take_values(unsigned long quarter, unsigned long half, long negative_quarter)
{
	sink += quarter + half + negative_quarter;
}

static void large_values(void)
{
	for (long i = 0; i < count; i++)
		take_values(1UL << 62, 1UL << 63, -(1L << 62));
}

/* hop0 jumps to hop1, and so on up to hop60. */
__asm__(".altmacro\n"
	".macro hop number, next\n"
	".globl hop\\number\n .type hop\\number, @function\n"
	"hop\\number: .cfi_startproc\n push %rbx\n .cfi_adjust_cfa_offset 8\n"
	"pop %rbx\n .cfi_adjust_cfa_offset -8\n"
	".if \\number < 60\n jmp hop\\next\n .else\n ret\n .endif\n"
	".cfi_endproc\n .size hop\\number, . - hop\\number\n"
	".endm\n"
	".pushsection .text\n .set hops, 0\n"
	".rept 61\n hop %hops, %(hops + 1)\n .set hops, hops + 1\n .endr\n"
	".popsection\n .noaltmacro\n");
void hop0(void);

#define CALLS(name, callee, times)                                                                 \
	__asm__(".pushsection .text\n .globl " name "\n .type " name ", @function\n" name          \
		": .cfi_startproc\n push %rbx\n .cfi_adjust_cfa_offset 8\n"                        \
		".rept " #times "\n call " callee "\n push %rax\n .cfi_adjust_cfa_offset 8\n"      \
		"pop %rax\n .cfi_adjust_cfa_offset -8\n .endr\n"                                   \
		"pop %rbx\n .cfi_adjust_cfa_offset -8\n ret\n .cfi_endproc\n"                      \
		".size " name ", . - " name "\n .popsection\n")
CALLS("calls_1501", "hop60", 1501);
CALLS("calls_8192", "hop60", 8192);
void calls_1501(void);

static void *sleep_for_a_while(void *unused)
{
	sem_post(&has_begun);
	sleep(3600);
	return unused;
}

static void sleepers(void)
{
	pthread_t thread;

	sem_init(&has_begun, 0, 0);
	for (long i = 0; i < count; i++) {
		pthread_create(&thread, NULL, sleep_for_a_while, NULL);
		sem_wait(&has_begun);
	}
}

KEEP static void sleep_below_a_large_frame(void)
{
	volatile char room[300 * 1024];

	room[0] = 0;
	wait_at_gate();
	sink += room[0];
}

static void joiners(void)
{
	for (long i = 0; i < count; i++) {
		if (!vfork()) { /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
			prctl(PR_SET_NAME, "joiner"); /* NOLINT(clang-analyzer-unix.Vfork) */
			_exit(0);
		}
		wait(NULL);
	}
}

/* The kernel runs no tracing program while a system call is inside a BPF map. */
static void update_a_map(void)
{
	union bpf_attr map = { .map_type = BPF_MAP_TYPE_PERCPU_ARRAY,
			       .key_size = 4,
			       .value_size = 8,
			       .max_entries = 1 };
	static char zeros[8 * 4096];
	union bpf_attr update = { .map_fd = (__u32)syscall(SYS_bpf, BPF_MAP_CREATE, &map,
							   sizeof(map)),
				  .key = (__u64)zeros,
				  .value = (__u64)zeros };

	for (long i = 0; i < count; i++)
		if (syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof(update)))
			exit(1);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
		{ "abandon", abandon_in_a_child },
		{ "visits", visits },
		{ "paths", paths },
		{ "deep", deep },
		{ "copies", copies },
		{ "library", library },
		{ "allocations", allocations },
		{ "arguments", arguments },
		{ "large-values", large_values },
		{ "hops", hop0 },
		{ "calls", calls_1501 },
		{ "sleepers", sleepers },
		{ "large-frame", sleep_below_a_large_frame },
		{ "joiners", joiners },
		{ "map-updates", update_a_map },
	};

	count = argument_or(argc, argv, 2, 1);
	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (strcmp(argv[1], modes[i].name) != 0)
			continue;
		do {
			wait_at_gate();
			modes[i].run();
		} while (getenv("GATE"));
		return 0;
	}
	return 2;
}
