#include "resolve/runtime/hotspot/hotspot_stubs.h"

enum {
	MOST_STUBS = 4096
};

/* The words of a StubCodeDesc, which no table describes. Java 8 has one more before START. */
enum {
	NEXT,
	GROUP,
	NAME,
	START,
	END,
	MOST_WORDS = END + 2
};

static void read_list(struct hotspot_stubs *stubs, struct hotspot_vm *vm)
{
	uint64_t newest = hotspot_vm_pointer(vm, stubs->list), words[MOST_WORDS] = { newest };
	size_t shift = vm->layout.version == 8;

	if (!newest || newest == stubs->newest)
		return;
	stubs->all.count = 0;
	for (unsigned i = 0; i < MOST_STUBS && words[NEXT] &&
			     process_memory_read(&vm->memory, words[NEXT], words, sizeof(words));
	     i++) {
		struct hotspot_stub stub = { words[START + shift], words[END + shift],
					     words[NAME] };
		const struct hotspot_heap *heap = hotspot_heap_of(&vm->layout, stub.start);

		if (heap && stub.end > stub.start && stub.end <= heap->end)
			vec_push(&stubs->all, stub);
		else if (!i)
			newest = 0; /* it is being generated, so come again */
	}
	stubs->newest = newest;
}

static const struct hotspot_stub *find(const struct hotspot_stubs *stubs, uint64_t address)
{
	vec_foreach(stub, &stubs->all)
		if (address >= stub->start && address < stub->end)
			return stub;
	return NULL;
}

void hotspot_stubs_name(struct hotspot_stubs *stubs, struct hotspot_vm *vm, uint64_t address,
			hotspot_name name)
{
	if (stubs->list && !find(stubs, address))
		read_list(stubs, vm);

	const struct hotspot_stub *stub = find(stubs, address);
	hotspot_read_name(&vm->memory, stub ? stub->name : 0, name);
}

void hotspot_stubs_free(struct hotspot_stubs *stubs)
{
	vec_free(&stubs->all);
}
