#include "unwind/x86_instruction.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>

/* A line of objdump is "address:<tab>bytes<tab>text". Gives 0 for any but one instruction. */
static size_t read_bytes(char *line, uint8_t code[static X86_LONGEST_INSTRUCTION])
{
	char *at = strchr(line, '\t'), *text = at ? strchr(at + 1, '\t') : NULL;
	if (!text || strstr(text, "(bad)"))
		return 0;
	size_t size = 0;
	for (at++; size < X86_LONGEST_INSTRUCTION && *at != ' ' && at < text; at += 3)
		code[size++] = (uint8_t)strtoul(at, NULL, 16);
	/* objdump joins fwait to what follows. */
	return code[0] == 0x9b ? 0 : size;
}

Test(x86_instruction, lengths_and_calls_agree_with_objdump)
{
	/* NOLINTNEXTLINE(cert-env33-c): the command is fixed. */
	FILE *listing = popen("objdump -d -w /lib/x86_64-linux-gnu/libc.so.6 2>&1", "r");
	cr_assert(listing);
	size_t count = 0;
	char line[1024];
	while (fgets(line, sizeof line, listing)) {
		uint8_t code[X86_LONGEST_INSTRUCTION] = { 0 };
		size_t size = read_bytes(line, code);
		struct x86_instruction in, shortened;
		if (!size)
			continue;
		count++;
		if (!x86_decode((struct bytes){ code, sizeof code }, &in) || in.size != size ||
		    x86_is_call(&in) != (strstr(line, "call ") && !strstr(line, "\tsyscall")) ||
		    x86_decode((struct bytes){ code, size - 1 }, &shortened))
			cr_assert(false, "%s", line);
	}
	if (pclose(listing) && !count)
		cr_skip_test("it takes objdump, and Debian's C library for x86-64");
	cr_assert(count > 100000);
}
