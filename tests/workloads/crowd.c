/* Spends its time evenly in 131,072 functions, until it is killed. */
#include "workload.h"

#define COUNT 131072
#define QUOTE(text) #text
#define TEXT_OF(macro) QUOTE(macro)

/* A compiler would take minutes over them. Each counts its argument down to zero. */
#ifdef __x86_64__
#define BODY "1: dec %rdi; jnz 1b; ret"
#else
#define BODY "1: subs x0, x0, 1; b.ne 1b; ret"
#endif

__asm__(".macro member\n"
	".text\n"
	".type crowd_member_\\@, %function\n"
	"crowd_member_\\@: .cfi_startproc; " BODY "; .cfi_endproc\n"
	".size crowd_member_\\@, . - crowd_member_\\@\n"
	".data\n"
	".quad crowd_member_\\@\n"
	".endm\n"
	".data; .balign 8; members:\n"
	".rept " TEXT_OF(COUNT) "; member; .endr\n"
				".text");

extern void (*members[COUNT])(long);

int main(void)
{
	for (unsigned i = 0;; i++)
		members[i % COUNT](2000);
}
