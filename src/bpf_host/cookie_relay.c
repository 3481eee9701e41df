#include "bpf_host/cookie_relay.h"

#include "base/file.h"
#include "bpf/shared.h"
#include "bpf_host/bpf_maps.h"

#include <unistd.h>

#define INSTRUCTION(operation, to, from, distance, constant)                                       \
	{                                                                                          \
		operation, to, from, distance, constant                                            \
	}
#define MOVE(to, from) INSTRUCTION(BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0)
#define SET(to, number) INSTRUCTION(BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, number)
#define ADD(to, number) INSTRUCTION(BPF_ALU64 | BPF_ADD | BPF_K, to, 0, 0, number)
#define SET_WIDE(to, kind, low, high)                                                              \
	INSTRUCTION(BPF_LD | BPF_DW | BPF_IMM, to, kind, 0, low), INSTRUCTION(0, 0, 0, 0, high)
#define STORE(base, offset, from) INSTRUCTION(BPF_STX | BPF_DW | BPF_MEM, base, from, offset, 0)
#define SKIP_IF_ZERO(tested, count) INSTRUCTION(BPF_JMP | BPF_JEQ | BPF_K, tested, 0, count, 0)
#define CALL(helper) INSTRUCTION(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_##helper)
#define EXIT INSTRUCTION(BPF_JMP | BPF_EXIT, 0, 0, 0, 0)

bool cookie_relay_open(struct cookie_relay *relay, int cookies, int program)
{
	int target = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, "relay_target", sizeof(uint32_t),
				    sizeof(program), 1, NULL);

	if (target >= 0 && bpf_map_set(target, &(uint32_t){ 0 }, &program, BPF_ANY)) {
		*relay = (struct cookie_relay){ cookies, target };
		return true;
	}
	file_close(&target);
	return false;
}

void cookie_relay_close(struct cookie_relay *relay)
{
	if (relay->target)
		close(relay->target);
	*relay = (struct cookie_relay){ 0 };
}

int cookie_relay_load(const struct cookie_relay *relay, uint64_t cookie)
{
	const struct bpf_insn code[] = {
		MOVE(BPF_REG_6, BPF_REG_1),
		CALL(get_current_pid_tgid),
		MOVE(BPF_REG_7, BPF_REG_0),

		/* The key is 0, on the stack. */
		SET(BPF_REG_2, 0),
		STORE(BPF_REG_10, -8, BPF_REG_2),
		MOVE(BPF_REG_2, BPF_REG_10),
		ADD(BPF_REG_2, -8),
		SET_WIDE(BPF_REG_1, BPF_PSEUDO_MAP_FD, relay->cookies, 0),
		CALL(map_lookup_elem),

		SKIP_IF_ZERO(BPF_REG_0, 4),
		SET_WIDE(BPF_REG_1, 0, (int32_t)cookie, (int32_t)(cookie >> 32)),
		STORE(BPF_REG_0, offsetof(struct relayed_cookie, thread), BPF_REG_7),
		STORE(BPF_REG_0, offsetof(struct relayed_cookie, cookie), BPF_REG_1),

		MOVE(BPF_REG_1, BPF_REG_6),
		SET_WIDE(BPF_REG_2, BPF_PSEUDO_MAP_FD, relay->target, 0),
		SET(BPF_REG_3, 0),
		CALL(tail_call),
		SET(BPF_REG_0, 0),
		EXIT,
	};

	return bpf_prog_load(BPF_PROG_TYPE_KPROBE, "relay_cookie", "Dual MIT/GPL", code,
			     ARRAY_SIZE(code), NULL);
}
