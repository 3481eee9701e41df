/*
 * bpf_loop MILLISECONDS NAME...: loads a BPF program under each name in turn, runs and drops it.
 * -NAME stands for one that somebody else has loaded.
 */
#include "spin.h"

#include <linux/bpf.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	INSTRUCTIONS = 2000
};

static int load(const char *name)
{
	static struct bpf_insn code[INSTRUCTIONS];
	union bpf_attr attr = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
				.insn_cnt = INSTRUCTIONS,
				.insns = (uintptr_t)code,
				.license = (uintptr_t) "" };

	code[0] = (struct bpf_insn){ .code = BPF_ALU | BPF_MOV | BPF_K, .imm = 1 };
	for (int i = 1; i < INSTRUCTIONS - 1; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU | BPF_MUL | BPF_K, .imm = 3 };
	code[INSTRUCTIONS - 1] = (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT };
	snprintf(attr.prog_name, sizeof(attr.prog_name), "%s", name);
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

static int open_loaded(const char *name)
{
	for (union bpf_attr next = { 0 };
	     !syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, &next, sizeof(next));
	     next.start_id = next.next_id) {
		union bpf_attr attr = { .prog_id = next.next_id };
		struct bpf_prog_info info = { 0 };
		int program = (int)syscall(SYS_bpf, BPF_PROG_GET_FD_BY_ID, &attr, sizeof(attr));

		attr = (union bpf_attr){ .info = { (uint32_t)program, sizeof(info),
						   (uintptr_t)&info } };
		if (!syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &attr, sizeof(attr)) &&
		    !strcmp(info.name, name))
			return program;
		close(program);
	}
	return -1;
}

int main(int argc, char **argv)
{
	static char packet[64];

	for (int i = 2; i < argc; i++) {
		int program = *argv[i] == '-' ? open_loaded(argv[i] + 1) : load(argv[i]);
		long end = cpu_milliseconds() + argument_or(argc, argv, 1, 0);

		while (cpu_milliseconds() < end) {
			union bpf_attr run = { .test = { .prog_fd = (uint32_t)program,
							 .data_in = (uintptr_t)packet,
							 .data_size_in = sizeof(packet),
							 .repeat = 1000 } };

			if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run))) {
				perror("bpf");
				return 1;
			}
		}
		wait_at_gate();
		close(program);
		wait_at_gate();
	}
	return 0;
}
