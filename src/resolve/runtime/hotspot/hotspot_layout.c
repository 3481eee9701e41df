#include "resolve/runtime/hotspot/hotspot_layout.h"

#include "resolve/runtime/hotspot/hotspot_tables.h"

enum {
	WORD = 8,
	LARGEST_SEGMENT_SHIFT = 16,
};

static uint16_t offset(struct hotspot_tables *tables, const char *names)
{
	uint64_t found = hotspot_tables_need(tables, names);

	if (found > HOTSPOT_LARGEST_HEADER)
		tables->missing = tables->missing ?: names;
	return (uint16_t)found;
}

/* Versions have it as a pointer, or as a distance from the blob. */
static struct hotspot_place place(struct hotspot_tables *tables, const char *pointer,
				  const char *distance)
{
	if (pointer && hotspot_tables_have(tables, pointer))
		return (struct hotspot_place){ .pointer = offset(tables, pointer) };
	return (struct hotspot_place){ .offset = offset(tables, distance) };
}

static void derive_inner_debug_data(struct hotspot_layout *layout, struct hotspot_tables *tables)
{
	layout->nmethod.metadata = place(tables, NULL, "nmethod::_metadata_offset");
	layout->nmethod.scopes = layout->nmethod.metadata_end =
		place(tables, "CompiledMethod::_scopes_data_begin", "nmethod::_scopes_data_offset");
	layout->nmethod.pcs = layout->nmethod.scopes_end =
		place(tables, NULL, "nmethod::_scopes_pcs_offset");
	layout->nmethod.pcs_end = place(tables, NULL, "nmethod::_dependencies_offset");
}

/* Newer versions keep it outside the code cache. */
static void derive_outer_debug_data(struct hotspot_layout *layout, struct hotspot_tables *tables)
{
	uint16_t fixed = offset(tables, "nmethod::_immutable_data");
	uint16_t changing = offset(tables, "CodeBlob::_mutable_data");

	layout->nmethod.metadata =
		(struct hotspot_place){ changing, offset(tables, "CodeBlob::_relocation_size") };
	layout->nmethod.metadata_end =
		(struct hotspot_place){ changing, offset(tables, "CodeBlob::_mutable_data_size") };
	layout->nmethod.pcs =
		(struct hotspot_place){ fixed, offset(tables, "nmethod::_scopes_pcs_offset") };
	layout->nmethod.scopes = layout->nmethod.pcs_end =
		(struct hotspot_place){ fixed, offset(tables, "nmethod::_scopes_data_offset") };
	layout->nmethod.scopes_end =
		(struct hotspot_place){ fixed, offset(tables, "nmethod::_immutable_data_size") };
}

static void derive_code(struct hotspot_layout *layout, struct hotspot_tables *tables)
{
	layout->block.size = offset(tables, "HeapBlock");
	layout->block.is_used = offset(tables, "HeapBlock::Header::_used");
	layout->blob.name = offset(tables, "CodeBlob::_name");
	layout->blob.size = offset(tables, "CodeBlob::_size");
	layout->blob.frame_size = offset(tables, "CodeBlob::_frame_size");
	layout->blob.code = place(tables, "CodeBlob::_code_begin", "CodeBlob::_code_offset");
	layout->nmethod.size = offset(tables, "nmethod");
	layout->nmethod.method = offset(tables, "nmethod::_method|CompiledMethod::_method");
	layout->nmethod.compile_id = offset(tables, "nmethod::_compile_id");
	layout->nmethod.original_pc = offset(tables, "nmethod::_orig_pc_offset");
	layout->nmethod.deopt_handler =
		place(tables, "CompiledMethod::_deopt_handler_begin",
		      "nmethod::_deopt_handler_offset|nmethod::_deoptimize_offset");
	layout->nmethod.deopt_method_handle_handler =
		place(tables, "CompiledMethod::_deopt_mh_handler_begin",
		      "nmethod::_deopt_mh_handler_offset|nmethod::_deoptimize_mh_offset");
	layout->nmethod.stubs = place(tables, NULL, "nmethod::_stub_offset");
	layout->nmethod.exception_handler = place(tables, NULL, "nmethod::_exception_offset");
	if (hotspot_tables_have(tables, "nmethod::_immutable_data"))
		derive_outer_debug_data(layout, tables);
	else
		derive_inner_debug_data(layout, tables);
	layout->pc_desc.size = offset(tables, "PcDesc") ?: 1;
	layout->pc_desc.pc = offset(tables, "PcDesc::_pc_offset");
	layout->pc_desc.scope = offset(tables, "PcDesc::_scope_decode_offset");
}

static void derive_methods(struct hotspot_layout *layout, struct hotspot_tables *tables)
{
	layout->method.constant_part = offset(tables, "Method::_constMethod");
	layout->const_method.size = offset(tables, "ConstMethod");
	layout->const_method.pool = offset(tables, "ConstMethod::_constants");
	layout->const_method.words = offset(tables, "ConstMethod::_constMethod_size");
	layout->const_method.flags =
		offset(tables, "ConstMethod::_flags|ConstMethod::_flags._flags");
	layout->const_method.code_size = offset(tables, "ConstMethod::_code_size");
	layout->const_method.name = offset(tables, "ConstMethod::_name_index");
	layout->pool.size = offset(tables, "ConstantPool");
	layout->pool.holder = offset(tables, "ConstantPool::_pool_holder");
	if (hotspot_tables_have(tables, "ConstantPool::_source_file_name_index"))
		layout->pool.source_file = offset(tables, "ConstantPool::_source_file_name_index");
	else
		layout->class.source_file =
			offset(tables, "InstanceKlass::_source_file_name_index");
	layout->class.name = offset(tables, "Klass::_name");
	layout->class.pool = offset(tables, "InstanceKlass::_constants");
	layout->symbol.length = offset(tables, "Symbol::_length");
	layout->symbol.references = offset(tables, "Symbol::_refcount|Symbol::_hash_and_refcount");
	layout->symbol.body = offset(tables, "Symbol::_body");
}

static uint64_t number_at(struct hotspot_tables *tables, struct process_memory *memory,
			  uint64_t object, const char *field, size_t size)
{
	return process_memory_number(memory, object + hotspot_tables_need(tables, field), size);
}

static uint32_t read_version(struct hotspot_tables *tables, struct process_memory *memory)
{
	uint32_t major = (uint32_t)number_at(
		tables, memory, 0, "Abstract_VM_Version::_vm_major_version", sizeof(int32_t));

	/* Until Java 9, HotSpot had numbers of its own. */
	if (!hotspot_tables_have(tables, "Abstract_VM_Version::_vm_security_version"))
		return major == 25 ? 8 : major ? 7 : 0;
	return major;
}

bool hotspot_layout_derive(struct hotspot_layout *layout, struct hotspot_tables *tables,
			   struct process_memory *memory)
{
	uint32_t version = layout->version = read_version(tables, memory);

	/* The tables give offsets, but not what a field means or how a table is packed. */
	if (version != 8 && version != 11 && version != 17 && version != 21 && version != 25)
		return false;
	derive_code(layout, tables);
	derive_methods(layout, tables);
	/* Nor do they have these. Java 9 added the class's mirror, below the Method. */
	layout->frame.caller_sp = -1 * WORD;
	layout->frame.method = -3 * WORD;
	layout->frame.bytecode = version == 8 ? -7 * WORD : -8 * WORD;
	return !tables->missing;
}

static void add_heap(struct hotspot_layout *layout, struct hotspot_tables *tables,
		     struct process_memory *memory, uint64_t address)
{
	uint64_t code = address + hotspot_tables_need(tables, "CodeHeap::_memory");
	uint64_t map = address + hotspot_tables_need(tables, "CodeHeap::_segmap");
	struct hotspot_heap heap = {
		number_at(tables, memory, code, "VirtualSpace::_low_boundary", WORD),
		number_at(tables, memory, code, "VirtualSpace::_high_boundary", WORD),
		number_at(tables, memory, map, "VirtualSpace::_low_boundary", WORD),
		(uint32_t)number_at(tables, memory, address, "CodeHeap::_log2_segment_size",
				    sizeof(int32_t))
	};

	if (heap.start && heap.segment_map && heap.segment_shift <= LARGEST_SEGMENT_SHIFT)
		layout->heaps[layout->heap_count++] = heap;
}

static void find_heaps(struct hotspot_layout *layout, struct hotspot_tables *tables,
		       struct process_memory *memory)
{
	uint64_t heaps = number_at(tables, memory, 0, "CodeCache::_heaps|CodeCache::_heap", WORD);

	layout->heap_count = 0;
	if (!hotspot_tables_have(tables, "CodeCache::_heaps")) {
		add_heap(layout, tables, memory, heaps);
		return;
	}

	uint64_t items = number_at(tables, memory, heaps, "GrowableArray<int>::_data", WORD);
	uint64_t count =
		number_at(tables, memory, heaps,
			  "GrowableArrayBase::_len|GenericGrowableArray::_len", sizeof(int32_t));
	for (uint64_t i = 0; i < MIN(count, HOTSPOT_MOST_HEAPS); i++)
		add_heap(layout, tables, memory,
			 process_memory_number(memory, items + i * WORD, WORD));
}

bool hotspot_layout_locate(struct hotspot_layout *layout, struct hotspot_tables *tables,
			   struct process_memory *memory)
{
	/* The interpreter is made last of these, so it is read first. */
	uint64_t threads =
		number_at(tables, memory, 0, "Threads::_number_of_threads", sizeof(int32_t));
	uint64_t queue = number_at(tables, memory, 0, "AbstractInterpreter::_code", WORD);
	uint64_t room =
		number_at(tables, memory, queue, "StubQueue::_buffer_limit", sizeof(int32_t));
	uint64_t used = number_at(tables, memory, queue, "StubQueue::_queue_end", sizeof(int32_t));
	/* Once it is complete, the JVM takes back the rest of its room, and soon starts threads. */
	bool is_complete = used && (used == room || threads > 1);

	layout->interpreter_start =
		number_at(tables, memory, queue, "StubQueue::_stub_buffer", WORD);
	layout->interpreter_end = layout->interpreter_start + used;
	layout->call_stub_return =
		number_at(tables, memory, 0, "StubRoutines::_call_stub_return_address", WORD);
	find_heaps(layout, tables, memory);
	return is_complete && layout->call_stub_return &&
	       hotspot_heap_of(layout, layout->interpreter_start) && !tables->missing &&
	       !memory->failure;
}
