/* frames KIND [MILLISECONDS] [SIZE]: spends its time in a kind of frame that is hard to unwind. */
#include "spin.h"

#include <alloca.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

static long duration, size;

KEEP static void leaf(void)
{
	spin(duration);
}

KEEP static void frameless(void)
{
	sink++;
}

/* Nearly all prologue and epilogue. */
KEEP static void saves_registers(void)
{
	__asm__ volatile("" : : : "rbx", "rbp", "r12", "r13", "r14", "r15");
	frameless();
	sink++;
}

KEEP static void keeps_frame_pointer(void)
{
	volatile char *bytes = alloca(sink % 2 + 1);

	saves_registers();
	*bytes = 0;
}

KEEP static void run_prologues(void)
{
	while (cpu_milliseconds() < duration)
		for (int i = 0; i < 100000; i++)
			keeps_frame_pointer();
}

KEEP static void handler(int number)
{
	leaf();
	sink += (unsigned long)number;
}

KEEP static void run_signal(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	raise(SIGUSR1);
	sink++;
}

/* The interrupted frames are on another stack, out of a sample's reach. */
KEEP static void run_other_stack(void)
{
	static char stack[1 << 16];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
	sink++;
}

KEEP static void run_array(void)
{
	char bytes[size];

	memset(bytes, 1, sizeof(bytes));
	__asm__ volatile("" : : "r"(bytes) : "memory");
	leaf();
	sink++;
}

KEEP static void recurse(long depth) /* NOLINT(misc-no-recursion) */
{
	if (depth > 1)
		recurse(depth - 1);
	else
		leaf();
	sink++;
}

KEEP static void run_recursion(void)
{
	recurse(size);
	sink++;
}

/* Realigning a stack that also varies in size makes GCC describe the frame by an expression. */
KEEP static void run_realigned(void)
{
	_Alignas(64) char aligned[64], varying[sink % 2 + 1];

	__asm__ volatile("" : : "r"(aligned), "r"(varying) : "memory");
	leaf();
	sink++;
}

KEEP static void clobbers_rbx(void)
{
	__asm__ volatile("xor %%ebx, %%ebx" : : : "rbx");
	leaf();
	sink++;
}

/* Its frame hangs on rbx, as that of the dynamic linker's resolver does. */
void call_from_rbx(void (*function)(void));
__asm__(".text\n.type call_from_rbx, @function\ncall_from_rbx:\n.cfi_startproc\n"
	"push %rbx\n.cfi_def_cfa_offset 16\n.cfi_offset rbx, -16\n"
	"mov %rsp, %rbx\n.cfi_def_cfa_register rbx\n"
	"sub $64, %rsp\ncall *%rdi\nmov %rbx, %rsp\n"
	"pop %rbx\n.cfi_def_cfa rsp, 8\nret\n.cfi_endproc\n.size call_from_rbx, . - call_from_rbx");

KEEP static void run_rbx(void)
{
	call_from_rbx(clobbers_rbx);
	sink++;
}

/* The expression for its frame jumps back to its own start. */
void call_in_endless_frame(void (*function)(void));
__asm__(".text\n.type call_in_endless_frame, @function\ncall_in_endless_frame:\n.cfi_startproc\n"
	"push %rax\n.cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff\ncall *%rdi\npop %rax\nret\n"
	".cfi_endproc\n.size call_in_endless_frame, . - call_in_endless_frame");

KEEP static void run_endless(void)
{
	call_in_endless_frame(leaf);
	sink++;
}

KEEP __attribute__((noreturn)) static void never_returns(void)
{
	leaf();
	exit(0);
}

/* The call is its last instruction, so the return address lies outside it. */
KEEP static void run_noreturn(void)
{
	never_returns();
}

KEEP static void run_coroutine(void)
{
	static char stack[1 << 16];
	ucontext_t caller, coroutine;

	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	coroutine.uc_link = &caller;
	makecontext(&coroutine, leaf, 0);
	swapcontext(&caller, &coroutine);
}

void call_as_root(void (*function)(void), char *top);
__asm__(".text\n.type call_as_root, @function\ncall_as_root:\n.cfi_startproc\n.cfi_undefined rip\n"
	"push %rbx\nmov %rsp, %rbx\nmov %rsi, %rsp\ncall *%rdi\nmov %rbx, %rsp\npop %rbx\nret\n"
	".cfi_endproc\n.size call_as_root, . - call_as_root");

/* A coroutine ends, and leaves its outermost frame lying between the callers of later samples. */
KEEP static void run_inner_root(void)
{
	_Alignas(16) char stack[8192];

	call_as_root(leaf, stack + sizeof(stack) - 2048);
	duration *= 4;
	leaf();
	__asm__ volatile("" : : "r"(stack) : "memory");
}

KEEP static void run_vdso(void)
{
	struct timespec now;

	while (cpu_milliseconds() < duration)
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

static void leave(int number)
{
	_exit(number != SIGVTALRM);
}

/* Some CPUs never stop for an interrupt on a lone jump, so the stub is made to jump to itself. */
KEEP static void run_plt(void)
{
	static const char *volatile empty = "";
	const struct itimerval timer = { .it_value = { duration / 1000, duration % 1000 * 1000 } };
	char *stub, *jump;
	int distance;

	__asm__("lea strlen@PLT(%%rip), %0" : "=r"(stub));
	for (jump = stub; memcmp(jump, "\xff\x25", 2) != 0;)
		jump++;
	memcpy(&distance, jump + 2, sizeof(distance));

	char *slot = jump + 2 + sizeof(distance) + distance;
	mprotect(slot - (unsigned long)slot % 4096, 4096, PROT_READ | PROT_WRITE);
	sigaction(SIGVTALRM, &(struct sigaction){ .sa_handler = leave }, NULL);
	setitimer(ITIMER_VIRTUAL, &timer, NULL);
	*(char *volatile *)slot = stub;
	sink = strlen(empty);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} kinds[] = {
		{ "prologues", run_prologues },
		{ "signal", run_signal },
		{ "other_stack", run_other_stack },
		{ "array", run_array },
		{ "recursion", run_recursion },
		{ "realigned", run_realigned },
		{ "rbx", run_rbx },
		{ "endless", run_endless },
		{ "noreturn", run_noreturn },
		{ "coroutine", run_coroutine },
		{ "inner_root", run_inner_root },
		{ "vdso", run_vdso },
		{ "plt", run_plt },
	};

	duration = argument_or(argc, argv, 2, 200);
	size = argument_or(argc, argv, 3, 1);
	for (size_t i = 0; argc > 1 && i < sizeof(kinds) / sizeof(*kinds); i++) {
		if (!strcmp(argv[1], kinds[i].name)) {
			kinds[i].run();
			return 0;
		}
	}
	return 2;
}
