/* links KIND [MILLISECONDS]: arm64's kinds of frame, whose return address may be in a register. */
#include "workload.h"

#include <alloca.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static volatile long sink;
static long duration;

KEEP long frameless(long n)
{
	for (long i = 0; i < n; i++)
		sink++;
	return n;
}

KEEP static void work(void)
{
	do
		sink += frameless(100000);
	while (cpu_milliseconds() < duration);
}

/* Its variables lie above its frame record. */
KEEP static void saves_registers(void)
{
	volatile char bytes[200];

	bytes[0] = (char)frameless(1);
	sink += bytes[0];
}

KEEP static void varies_in_size(void)
{
	volatile char *bytes = alloca((size_t)sink % 2 + 1);

	saves_registers();
	*bytes = 0;
}

KEEP static void run_prologues(void)
{
	while (cpu_milliseconds() < duration)
		for (int i = 0; i < 1000; i++)
			varies_in_size();
}

KEEP static void handler(int number)
{
	work();
	sink += number;
}

KEEP static void run_signal(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	raise(SIGUSR1);
	sink++;
}

KEEP static void run_vdso(void)
{
	struct timespec now;

	while (cpu_milliseconds() < duration)
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
}

/* Reads no counter: a busy emulator delivers nearly all its interrupts where one is read. */
KEEP static void run_lazy(void)
{
	struct timespec now;

	while (cpu_milliseconds() < duration)
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

/* One has a frame record and no CFI, as JIT code does. The other's frame hangs on x19. */
void without_cfi(void (*function)(void)), from_x19(void (*function)(void));
#ifdef __aarch64__
__asm__(".text\n.type without_cfi, %function\nwithout_cfi:\n"
	"stp x29, x30, [sp, -96]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 96; ret\n"
	".size without_cfi, . - without_cfi\n"
	".type from_x19, %function\nfrom_x19: .cfi_startproc\n"
	"stp x19, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset 19, -16; .cfi_offset 30, "
	"-8\n"
	"mov x19, sp; .cfi_def_cfa_register 19; sub sp, sp, 64; blr x0; mov sp, x19\n"
	"ldp x19, x30, [sp], 16; .cfi_def_cfa 31, 0; .cfi_restore 19; .cfi_restore 30; ret\n"
	".cfi_endproc; .size from_x19, . - from_x19");
#endif

KEEP static void run_bare(void)
{
	volatile char bytes[200];

	without_cfi(work);
	bytes[0] = 0;
	sink += bytes[0];
}

KEEP static void run_x19(void)
{
	from_x19(work);
	sink++;
}

KEEP long tenth(long a, long b, long c, long d, long e, long f, long g, long h, long i, int last)
{
	return frameless(a + b + c + d + e + f + g + h + i) + last;
}

KEEP long passes_on(long n)
{
	return frameless(n + 1);
}

KEEP static void run_calls(void)
{
	int (*volatile compare)(const void *, const void *, size_t) = memcmp;

	for (int i = 0; i < 30; i++)
		sink += tenth(1, 0, 0, 0, 0, 0, 0, 0, 1, -3) + compare("abcdefgh", "abcdefgi", 8);
	for (int i = 0; i < 70; i++)
		sink += passes_on(4);
}

KEEP static void run_folders(void)
{
	for (int i = 0; i < 50; i++)
		sink += mkdir("folder", 0750) + rmdir("folder");
}

KEEP static void large_frame(void)
{
	volatile char bytes[70000];

	bytes[0] = 0;
	work();
	sink += bytes[0];
}

KEEP static void run_large(void)
{
	large_frame();
	sink++;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} kinds[] = {
		{ "prologues", run_prologues }, { "signal", run_signal }, { "vdso", run_vdso },
		{ "bare", run_bare },		{ "x19", run_x19 },	  { "calls", run_calls },
		{ "folders", run_folders },	{ "lazy", run_lazy },	  { "large", run_large }
	};

	duration = argument_or(argc, argv, 2, 0);
	duration += duration ? cpu_milliseconds() : 0;
	for (size_t i = 0; argc > 1 && i < sizeof(kinds) / sizeof(*kinds); i++) {
		if (!strcmp(argv[1], kinds[i].name)) {
			kinds[i].run();
			return 0;
		}
	}
	return 2;
}
