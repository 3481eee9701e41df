/* Static probes, structures and keys whose values are known. Each argument names a scene. */
#define _SDT_HAS_SEMAPHORES 1
#include "spin.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define SEMAPHORE(name)                                                                            \
	volatile unsigned short shop_##name##_semaphore __attribute__((section(".probes")))

SEMAPHORE(order);
SEMAPHORE(paid);
SEMAPHORE(forms);
SEMAPHORE(price);
SEMAPHORE(twice);

enum {
	CALLERS = 64
};

struct header {
	char kind[4];
	unsigned urgent : 1, level : 5;
	int bias : 7;
	uint64_t wide : 40;
	uint16_t length;
};

struct request {
	int id;
	struct header header;
	const char *path;
	struct request *next;
	short marks[4];
	int grid[2][3];
	struct {
		int x, y;
	} corners[2];
	union {
		long whole;
		signed char low;
	};
	enum {
		REFUSED = -1,
		SERVED
	} state;
	bool is_last;
	float weight;
	double price;
};

int stock[4] = { 10, 20, 30, 40 };

KEEP void serve(struct request *request, const int *count)
{
	sink += (uintptr_t)request + (uintptr_t)count;
}

KEEP void weigh(double grams, struct header header)
{
	sink += (unsigned long)grams + header.length;
}

KEEP void look_up(const char *name, int number)
{
	sink += (uintptr_t)name + number;
}

KEEP void begin(int round)
{
	sink += round;
}

KEEP void end(void)
{
	sink++;
}

KEEP void show_forms(int *row, long index)
{
	signed char small = -3;

	STAP_PROBE6(shop, forms, 7, -5L, stock[2], row[index], small, (unsigned short)(index - 2));
}

KEEP void show_price(const double *price, double doubled)
{
	STAP_PROBE2(shop, price, *price, doubled * 2);
}

/* Every tenth order takes 20 ms, and the last is never paid. */
KEEP void orders(void)
{
	double price = 1.25;

	for (int i = 0; i < 100; i++) {
		if (shop_order_semaphore)
			STAP_PROBE2(shop, order, i % 10 ? "tea" : "cake", i);
		begin(i);
		if (i % 10 == 0)
			usleep(20000);
		end();
		if (shop_paid_semaphore && i < 99)
			STAP_PROBE(shop, paid);
		show_forms(stock, 1);
		show_price(&price, price);
		STAP_PROBE1(shop, twice, 1);
		STAP_PROBE1(shop, twice, i);
	}
}

static void semaphores(void)
{
	for (;;) {
		wait_at_gate();
		printf("%d %d\n", shop_order_semaphore, shop_paid_semaphore);
	}
}

static void children(void)
{
	if (!fork())
		orders();
	wait(NULL);
}

static void fields(void)
{
	struct request last = { .id = 9, .path = "/last" };

	for (int i = 0; i < 10; i++) {
		struct request request = {
			.id = i,
			.header = { { 'P', 'O', 'S', 'T' }, 1, 21, -9, 1ULL << 39, 60000 },
			.path = i < 3 ? "/a" : "/a b",
			.next = i < 6 ? &last : NULL,
			.marks = { 1, 2, -3, 4 },
			.grid = { { 1, 2, 3 }, { 4, 5, 6 } },
			.corners = { { 1, 2 }, { 3, 4 } },
			.whole = 0x1ff,
			.state = i < 2 ? REFUSED : SERVED,
			.is_last = i == 9,
			.weight = i < 4 ? 0.1f : -2.5f,
			.price = i * 0.25,
		};

		serve(&request, &i);
		weigh(i, request.header);
	}
}

static void wild(void)
{
	char *pages = mmap(NULL, 2 * getpagesize(), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *edge = pages + getpagesize();
	struct request good = { .id = 5, .path = "/good" };
	void *bad[] = { NULL, (void *)8, edge, (void *)0xffffffff81000000, (void *)(1UL << 63) };

	munmap(edge, getpagesize());
	for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++) {
		serve(bad[i], NULL);
		look_up(bad[i], 0);
	}
	serve(&good, NULL);
	look_up(memcpy(edge - 5, "edge", 5), 0);
}

static void keys(void)
{
	static const char *const hostile[] = {
		"",   "a;b c", "\033[2J\n\"\\", "\xff\xfe", "caf\xc3\xa9",
		"12", "%s%n",  "<b>&",		"[other]",
	};
	char name[1000];

	for (size_t i = 0; i < sizeof(hostile) / sizeof(*hostile); i++)
		look_up(hostile[i], -1);
	memset(name, 'x', sizeof(name) - 1);
	name[sizeof(name) - 1] = 0;
	look_up(name, -1);
}

static void many_keys(void)
{
	char name[16];

	for (int i = 0; i < 2 * 1200; i++) {
		sprintf(name, "key%d", i % 1200);
		look_up(name, i % 1200);
	}
}

static void *open_door(void *unused)
{
	if (open("door", O_RDONLY) < 0)
		exit(1);
	return unused;
}

/* Its threads wait in the kernel until it has passed a second gate. */
static void crowd(void)
{
	pthread_t threads[CALLERS];

	if (mkfifo("door", 0600))
		exit(1);
	for (int i = 0; i < CALLERS; i++)
		pthread_create(&threads[i], NULL, open_door, NULL);
	wait_at_gate();
	if (open("door", O_WRONLY) < 0)
		exit(1);
	for (int i = 0; i < CALLERS; i++)
		pthread_join(threads[i], NULL);
}

static void files(void)
{
	int fd = open("ledger", O_WRONLY | O_CREAT, 0640);

	for (int i = 0; i < 20; i++)
		if (write(fd, "1234567", 7) != 7 || fsync(fd))
			exit(1);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		{ "orders", orders },	    { "semaphores", semaphores },
		{ "children", children },   { "fields", fields },
		{ "wild", wild },	    { "keys", keys },
		{ "many_keys", many_keys }, { "crowd", crowd },
		{ "files", files },
	};

	wait_at_gate();
	while (--argc)
		for (size_t i = 0; i < sizeof(scenes) / sizeof(*scenes); i++)
			if (!strcmp(argv[argc], scenes[i].name))
				scenes[i].play();
	return 0;
}
