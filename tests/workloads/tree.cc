// tree MODE [ROUNDS]: call trees whose shapes, counts and least times are known.
#include "spin.h"

#include <csetjmp>
#include <csignal>
#include <cstring>
#include <pthread.h>
#include <stdexcept>
#include <sys/stat.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define C_FUNCTION extern "C" KEEP

static long rounds;

C_FUNCTION void quick()
{
	sink++;
}

C_FUNCTION void nap(int microseconds)
{
	usleep(microseconds);
	sink++;
}

C_FUNCTION void inner()
{
	quick();
	nap(200);
	sink++;
}

C_FUNCTION void request(long round)
{
	quick();
	inner();
	inner();
	if (round == 7)
		nap(300000);
	sink += mkdir("/", 0);
}

// The same callees, but not below the root.
C_FUNCTION void bystander()
{
	inner();
	quick();
	sink++;
}

static void *requests(void *)
{
	for (long round = 0; round < rounds; round++) {
		long start = clock_nanoseconds();

		request(round);
		// A busy machine makes a sleep longer.
		if (getenv("TELL"))
			printf("%ld\n", clock_nanoseconds() - start);
		bystander();
	}
	return nullptr;
}

static void threads()
{
	pthread_t started[3];

	for (auto &thread : started)
		pthread_create(&thread, nullptr, requests, nullptr);
	for (auto &thread : started)
		pthread_join(thread, nullptr);
}

struct Shape {
	virtual ~Shape() = default;
	virtual void draw() = 0;
};

struct Circle : Shape {
	KEEP void draw() override
	{
		sink += 1;
	}
};

struct Square : Shape {
	KEEP void draw() override
	{
		sink += 2;
	}
};

C_FUNCTION void by_jump()
{
	inner();
}

C_FUNCTION __attribute__((cold)) void complain()
{
	sink--;
}

C_FUNCTION void kinds(Shape *shape, void (*pointer)(), long round)
{
	shape->draw();
	pointer();
	sink += getpid();
	by_jump();
	if (round % 10 == 0) {
		complain();
		sink += round;
	}
	nap(1);
}

static void all_kinds()
{
	Circle circle;
	Square square;

	for (long round = 0; round < rounds; round++)
		kinds(round % 4 ? static_cast<Shape *>(&circle) : &square, quick, round);
}

C_FUNCTION void descend(int depth);

// NOLINTNEXTLINE(misc-no-recursion)
C_FUNCTION void go_between(int depth)
{
	descend(depth);
	sink++;
}

// NOLINTNEXTLINE(misc-no-recursion)
C_FUNCTION void descend(int depth)
{
	if (depth > 3)
		descend(depth - 1);
	else if (depth)
		go_between(depth - 1);
	sink++;
}

static jmp_buf escape;

C_FUNCTION void leave(int how)
{
	if (how == 1)
		throw std::runtime_error("out");
	if (how == 2)
		longjmp(escape, 1); // NOLINT(cert-err52-cpp)
	if (how == 3)
		pthread_exit(nullptr);
	sink++;
}

C_FUNCTION void catcher(int how)
{
	try {
		leave(how);
	} catch (const std::runtime_error &) {
		quick();
	}
	sink++;
}

static void *exit_midway(void *)
{
	catcher(3);
	return nullptr;
}

static void escapes()
{
	pthread_t thread;

	for (volatile int round = 0; round < 90; round = round + 1)
		if (!setjmp(escape)) // NOLINT(cert-err52-cpp)
			catcher(round % 3);
	pthread_create(&thread, nullptr, exit_midway, nullptr);
	pthread_join(thread, nullptr);
}

static ucontext_t first, second;

C_FUNCTION void switcher(ucontext_t *from, ucontext_t *to)
{
	swapcontext(from, to);
	quick();
	sink++;
}

static void prepare_coroutine()
{
	static char stack[65536];

	getcontext(&second);
	second.uc_stack = { stack, 0, sizeof(stack) };
	makecontext(
		&second,
		[] {
			for (;;)
				switcher(&second, &first);
		},
		0);
}

static void *switch_once(void *)
{
	switcher(&first, &second);
	return nullptr;
}

static void contexts(bool has_a_thread_each)
{
	pthread_t thread;

	prepare_coroutine();
	for (long round = 0; round < rounds; round++) {
		if (!has_a_thread_each)
			switch_once(nullptr);
		else if (!pthread_create(&thread, nullptr, switch_once, nullptr))
			pthread_join(thread, nullptr);
	}
}

C_FUNCTION void troubled()
{
	raise(SIGUSR1);
	if (!fork())
		_exit(0);
	wait(nullptr);
	quick();
	sink++;
}

// More calls than the log of one call holds.
C_FUNCTION void chatty()
{
	for (int call = 0; call < 300; call++)
		quick();
	nap(2000);
	sink++;
}

// Its jump goes into the middle of what reads as one instruction.
__asm__(".text; .globl doubtful; .type doubtful, @function\n"
	"doubtful: .cfi_startproc; jmp 1f; .byte 0xb8; 1: nop; nop; nop; ret; ret; .cfi_endproc\n"
	".size doubtful, . - doubtful\n");

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int argc, char **argv)
{
	auto is = [&](const char *mode) { return argc > 1 && !strcmp(argv[1], mode); };

	rounds = argument_or(argc, argv, 2, 20);
	signal(SIGUSR1, [](int) { bystander(); }); // NOLINT(bugprone-signal-handler,cert-sig30-c)
	wait_at_gate();
	if (is("requests"))
		requests(nullptr);
	if (is("threads"))
		threads();
	if (is("kinds"))
		all_kinds();
	if (is("escapes"))
		escapes();
	if (is("contexts") || is("migration"))
		contexts(is("migration"));
	for (long round = 0; round < rounds && is("recursion"); round++)
		descend(6);
	for (long round = 0; round < rounds && is("troubles"); round++)
		troubled();
	for (long round = 0; round < rounds && is("chatter"); round++)
		chatty();
	return 0;
}
