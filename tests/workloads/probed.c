/* probed MODE [COUNT]: calls whose numbers, stacks and arguments are known. */
#include "spin.h"

#include <dlfcn.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define REPEAT(times) for (long left_ = (times); left_ > 0; left_--)

static long count;
static const char *library;
static void *handle;

KEEP void z(int n)
{
	sink += n;
}

KEEP void x(void)
{
	z(1);
	sink++;
}

KEEP void y(void)
{
	z(-2);
	sink++;
}

KEEP static void callers(void)
{
	REPEAT(300) x();
	REPEAT(700) y();
}

KEEP static void forever(void)
{
	for (;;)
		x();
}

KEEP static void paced(void)
{
	for (;;) {
		x();
		y();
		y();
		usleep(5000);
	}
}

KEEP static void rounds(void)
{
	for (;;) {
		callers();
		wait_at_gate();
	}
}

KEEP void left(int depth, int path);
KEEP void right(int depth, int path);

#define BRANCH(name, mark)                                                                         \
	KEEP void name(int depth, int path)                                                        \
	{                                                                                          \
		if (depth)                                                                         \
			(path & 1 ? left : right)(depth - 1, path >> 1);                           \
		else                                                                               \
			z(mark);                                                                   \
		sink++;                                                                            \
	}
BRANCH(left, 1)
BRANCH(right, 2)

KEEP static void paths(void)
{
	for (int path = 0; path < 4096; path++)
		left(12, path);
}

KEEP static void compare(void)
{
	int (*volatile compare_bytes)(const void *, const void *, size_t) = memcmp;

	REPEAT(1000) sink += compare_bytes("abcdefghi", "abcdefghj", 9);
}

/* A symbol of size 0, one that starts with a vector instruction, and one that loops to its start.
 */
__asm__(".text\n"
	".globl sizeless, vector_first, countdown\n"
	".type vector_first, @function; .type countdown, @function\n"
	"sizeless: lea 1(%rdi), %rax; ret\n"
	"vector_first: .cfi_startproc; vpxor %xmm0, %xmm0, %xmm0; lea 1(%rdi), %rax; ret\n"
	".cfi_endproc; .size vector_first, . - vector_first\n"
	"countdown: .cfi_startproc; dec %rdi; jg countdown; ret\n"
	".cfi_endproc; .size countdown, . - countdown\n");
long sizeless(long n), vector_first(long n), countdown(long n);

KEEP static void odd(void)
{
	REPEAT(100) sink += sizeless(1) + countdown(5);
	if (__builtin_cpu_supports("avx"))
		REPEAT(100) sink += vector_first(1);
}

/* Its first instruction is single-stepped, and the push after the next is emulated. */
__asm__(".text\n"
	".globl padded; .type padded, @function\n"
	"padded: .cfi_startproc; endbr64; xor %esi, %esi; push %rbx; .cfi_adjust_cfa_offset 8\n"
	"pop %rbx; .cfi_adjust_cfa_offset -8; ret; .cfi_endproc; .size padded, . - padded\n");
void padded(long kept, long overwritten);

KEEP static void moved(void)
{
	REPEAT(count) padded(3, 4);
}

KEEP long many(signed char tiny, unsigned short small, double real, const char *text, long fifth,
	       long sixth, long seventh, int stacked)
{
	return tiny + small + (long)real + (text ? text[0] : 0) + fifth + sixth + seventh + stacked;
}

KEEP static void arguments(void)
{
	REPEAT(10) sink += many(-3, 60000, 1.5, "fine", 5, 6, 7, -8);
	sink += many(100, 1, 1.5, "a \"bad\"\n\033[2Jvalue", 5, 6, 7, 1000);
}

KEEP int nap(int microseconds)
{
	usleep(microseconds);
	return microseconds > 1000 ? -1 : 0;
}

KEEP int nap_by_jump(int microseconds)
{
	return usleep(microseconds);
}

/* A busy machine makes a sleep longer, so it says how long each function took in all. */
KEEP static void naps(void)
{
	long start = clock_nanoseconds();

	REPEAT(20) sink += nap(200);
	REPEAT(3) sink += nap(20000);

	long middle = clock_nanoseconds();
	REPEAT(3) sink += nap_by_jump(20000);
	printf("%ld %ld\n", middle - start, clock_nanoseconds() - middle);
}

static jmp_buf escape;
static ucontext_t first, second;

KEEP void leaper(int leaps)
{
	if (leaps)
		longjmp(escape, 1);
	sink++;
}

KEEP static void jumps(void)
{
	for (volatile int i = 0; i < 100; i++)
		if (!setjmp(escape))
			leaper(i % 4 == 0);
}

KEEP void yielder(ucontext_t *from, ucontext_t *to)
{
	swapcontext(from, to);
	sink++;
}

static void coroutine(void)
{
	for (;;)
		yielder(&second, &first);
}

KEEP static void contexts(void)
{
	static char stack[65536];

	getcontext(&second);
	second.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&second, coroutine, 0);
	REPEAT(50) yielder(&first, &second);
}

KEEP static void confined(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, rules }))
		exit(1);
	callers();
	_exit(0);
}

KEEP static void on_signal(int number)
{
	z(number);
	sink++;
}

KEEP static void signals(void)
{
	signal(SIGUSR1, on_signal);
	REPEAT(10) raise(SIGUSR1);
}

KEEP static void children(void)
{
	REPEAT(10)
	{
		if (!fork()) {
			REPEAT(30) x();
			compare();
			execl("/proc/self/exe", "probed", "callers", NULL);
			_exit(1);
		}
		wait(NULL);
	}
}

static void *run_callers(void *unused)
{
	callers();
	return unused;
}

KEEP static void threads(void)
{
	pthread_t started[4];

	for (int i = 0; i < 4; i++)
		pthread_create(&started[i], NULL, run_callers, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(started[i], NULL);
}

static void *outlive(void *main_thread)
{
	pthread_join((pthread_t)main_thread, NULL);
	wait_at_gate();
	callers();
	return NULL;
}

KEEP static void headless(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, outlive, (void *)pthread_self());
	pthread_exit(NULL);
}

static void *start_anew(void *unused)
{
	execl("/proc/self/exe", "probed", "paced", NULL);
	return unused;
}

/* The thread that calls exec takes the place of the main thread. */
KEEP static void usurped(void)
{
	pthread_t thread;

	unsetenv("GATE");
	pthread_create(&thread, NULL, start_anew, NULL);
	pthread_join(thread, NULL);
}

KEEP static void plugin(void)
{
	handle = dlopen(library, RTLD_NOW);

	void (*run)(void (*)(void)) = (void (*)(void (*)(void)))dlsym(handle, "call_back");

	REPEAT(200) run(x);
}

/* Two libraries take turns at one address. */
KEEP static void twins(void)
{
	for (int turn = 0; turn < 20; turn++) {
		library = turn % 2 ? "./second.so" : "./first.so";
		plugin();
		dlclose(handle);
		wait_at_gate();
	}
}

KEEP static void folders(void)
{
	REPEAT(count) sink += mkdir("folder", 0750) + rmdir("folder");
}

int main(int argc, char **argv)
{
#define MODE(name)                                                                                 \
	{                                                                                          \
#name, name                                                                        \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = { MODE(callers),   MODE(forever), MODE(paced),    MODE(rounds),
		      MODE(paths),     MODE(compare), MODE(odd),      MODE(moved),
		      MODE(arguments), MODE(naps),    MODE(jumps),    MODE(contexts),
		      MODE(confined),  MODE(signals), MODE(children), MODE(threads),
		      MODE(headless),  MODE(plugin),  MODE(folders),  MODE(usurped),
		      MODE(twins) };

	count = argument_or(argc, argv, 2, 100);
	library = argv[argc - 1];
	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(modes[0]); i++) {
		if (strcmp(argv[1], modes[i].name) != 0)
			continue;
		if (modes[i].run != headless)
			wait_at_gate();
		modes[i].run();
		return 0;
	}
	return 2;
}
