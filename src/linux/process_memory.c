#include "linux/process_memory.h"

#include "base/alloc.h"

#include <errno.h>
#include <limits.h>
#include <sys/uio.h>

/* Returns how many of the first pieces it has read. */
static size_t read_some(struct process_memory *memory, const struct memory_piece *pieces,
			size_t count)
{
	struct iovec ours[IOV_MAX], theirs[IOV_MAX];
	size_t taken = 0, size = 0, done = 0;

	for (; taken < MIN(count, IOV_MAX) && pieces[taken].size <= LARGEST_MEMORY_READ - size;
	     taken++) {
		const struct memory_piece *piece = &pieces[taken];

		ours[taken] = (struct iovec){ piece->into, piece->size };
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's */
		theirs[taken] = (struct iovec){ (void *)(uintptr_t)piece->address, piece->size };
		size += piece->size;
	}

	ssize_t got = process_vm_readv((pid_t)memory->pid, ours, taken, theirs, taken, 0);
	if (got < 0 && (errno == EPERM || errno == ESRCH))
		memory->failure = errno;
	for (size_t left = (size_t)MAX(got, 0); done < taken && pieces[done].size <= left; done++)
		left -= pieces[done].size;
	return done;
}

void process_memory_gather(struct process_memory *memory, struct memory_piece *pieces, size_t count)
{
	for (size_t i = 0; i < count; i++)
		pieces[i].is_read = false;
	for (size_t i = 0; i < count && !memory->failure;) {
		size_t done = read_some(memory, pieces + i, count - i);

		for (size_t j = 0; j < done; j++)
			pieces[i + j].is_read = true;
		i += done ?: 1;
	}
}

bool process_memory_read(struct process_memory *memory, uint64_t address, void *into, size_t size)
{
	struct memory_piece piece = { address, into, .size = size };

	process_memory_gather(memory, &piece, 1);
	return piece.is_read;
}

uint64_t process_memory_number(struct process_memory *memory, uint64_t address, size_t size)
{
	uint64_t number = 0;

	return size <= sizeof(number) && process_memory_read(memory, address, &number, size)
		       ? number
		       : 0;
}

const char *process_memory_problem(const struct process_memory *memory)
{
	switch (memory->failure) {
	case EPERM:
		return "functop may not read its memory; that takes root, or CAP_SYS_PTRACE";
	case ESRCH:
		return "it ended before its memory could be read";
	case ETIMEDOUT:
		return "a read of its memory has not returned";
	default:
		return NULL;
	}
}
