/* outgrown KIND [MILLISECONDS]: runs leaf() above frames that no copy of its stack can hold. */
#include "spin.h"

#include <poll.h>
#include <signal.h>
#include <string.h>

#define LARGE_FRAME(size)                                                                          \
	char bytes[size];                                                                          \
	__asm__ volatile("" : : "r"(bytes) : "memory")

static long duration;

KEEP static void leaf(void)
{
	spin(duration);
}

KEEP static void inner(void)
{
	LARGE_FRAME(70000);
	leaf();
	sink++;
}

KEEP static void middle(void)
{
	LARGE_FRAME(2000000);
	inner();
	sink++;
}

KEEP static void run_large(void)
{
	middle();
	sink++;
}

/* It leaves rbp alone, so that a chain of frame pointers passes over its caller. */
void without_record(void (*function)(void));
__asm__(".text\n.type without_record, @function\nwithout_record:\n.cfi_startproc\n"
	"push %rax\n.cfi_def_cfa_offset 16\ncall *%rdi\npop %rax\n.cfi_def_cfa_offset 8\nret\n"
	".cfi_endproc\n.size without_record, . - without_record");

/* It saves rbp where a record would be, and then points it at what only looks like one. */
void with_false_record(void (*function)(void), const void *record);
__asm__(".text\n.type with_false_record, @function\nwith_false_record:\n.cfi_startproc\n"
	"push %rbp\n.cfi_def_cfa_offset 16\n.cfi_offset rbp, -16\nmov %rsi, %rbp\ncall *%rdi\n"
	"pop %rbp\n.cfi_def_cfa_offset 8\nret\n"
	".cfi_endproc\n.size with_false_record, . - with_false_record");

/* Its frame hangs on rbx, which nothing that it calls saves. */
void from_rbx(void (*function)(void));
__asm__(".text\n.type from_rbx, @function\nfrom_rbx:\n.cfi_startproc\n"
	"push %rbx\n.cfi_def_cfa_offset 16\n.cfi_offset rbx, -16\n"
	"mov %rsp, %rbx\n.cfi_def_cfa_register rbx\ncall *%rdi\n"
	"pop %rbx\n.cfi_def_cfa rsp, 8\nret\n.cfi_endproc\n.size from_rbx, . - from_rbx");

KEEP static void run_gap(void)
{
	without_record(inner);
	sink++;
}

KEEP static void never_called(void)
{
	sink += 3;
}

static const char *const false_record[] = { NULL, (const char *)never_called + 2 };

KEEP static void run_false_above(void)
{
	with_false_record(inner, false_record);
	sink++;
}

KEEP static void run_false_below(void)
{
	LARGE_FRAME(70000);
	with_false_record(leaf, false_record);
	sink++;
}

KEEP static void handler(int number)
{
	leaf();
	sink += (unsigned long)number;
}

KEEP static void run_other_stack(void)
{
	static char stack[1 << 16];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGTRAP, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	__asm__ volatile("int3");
	cpu_milliseconds();
	sink++;
}

KEEP static void descend(int depth) /* NOLINT(misc-no-recursion) */
{
	if (depth)
		descend(depth - 1);
	else
		leaf();
	sink++;
}

/* Many small frames until its input ends, and then large ones for ever. */
KEEP static void run_later(void)
{
	while (!poll(&(struct pollfd){ .events = POLLIN }, 1, 0))
		descend(30);
	for (;;)
		run_large();
}

KEEP static void count_down(void)
{
	for (volatile int turn = 100000; turn; turn--)
		continue;
}

KEEP static void run_rbx(void)
{
	while (cpu_milliseconds() < duration)
		from_rbx(count_down);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} kinds[] = {
		{ "large", run_large },
		{ "gap", run_gap },
		{ "false_above", run_false_above },
		{ "false_below", run_false_below },
		{ "other_stack", run_other_stack },
		{ "rbx", run_rbx },
		{ "later", run_later },
	};

	duration = argument_or(argc, argv, 2, 100);
	for (size_t i = 0; argc > 1 && i < sizeof(kinds) / sizeof(*kinds); i++) {
		if (!strcmp(argv[1], kinds[i].name)) {
			kinds[i].run();
			return 0;
		}
	}
	return 2;
}
