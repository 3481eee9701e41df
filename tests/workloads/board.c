/* A kernel in all but function: three functions of 64 bytes between _stext and _etext. */
#define FUNCTION(name)                                                                             \
	".globl " #name "\n.type " #name ", %function\n" #name ":\n1: nop\n"                       \
	".balign 64\n.size " #name ", 64\n"

__asm__(".text\n.balign 64\n.globl _stext\n_stext:\n" FUNCTION(first) FUNCTION(second)
		FUNCTION(third) ".globl _etext\n_etext:\n");
