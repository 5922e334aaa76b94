#include "unwind/arch.h"

#include "base/text.h"

static const uint8_t same_numbers[UNWIND_REGISTERS] = {
	0,  1,	2,  3,	4,  5,	6,  7,	8,  9,	10, 11, 12, 13, 14, 15,
	16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
};

static const struct unwind_arch x86_64 = {
	.word_size = 8,
	.sp = 7,
	.fp = 6,
	.link = NO_REGISTER,
	.pc = 16,
	.sampled_pc = 8,
	.register_count = 16,
	.sampled = (const uint8_t[]){ 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23 },
};

static const struct unwind_arch x86_32 = {
	.word_size = 4,
	.sp = 4,
	.fp = 5,
	.link = NO_REGISTER,
	.pc = 8,
	.sampled_pc = 8,
	.register_count = 8,
	.sampled = (const uint8_t[]){ 0, 2, 3, 1, 7, 6, 4, 5 },
};

static const struct unwind_arch arm64 = {
	.word_size = 8,
	.sp = 31,
	.fp = 29,
	.link = 30,
	.pc = NO_REGISTER,
	.is_arm64 = true,
	.sampled_pc = 32,
	.register_count = 32,
	.sampled = same_numbers,
};

static const struct unwind_arch s390x = {
	.word_size = 8,
	.sp = 15,
	.fp = NO_REGISTER,
	.link = 14,
	.pc = NO_REGISTER,
	.cfa_above_sp = 160,
	.sampled_pc = 33,
	.register_count = 16,
	.sampled = same_numbers,
};

/* The first prefix that matches counts. */
static const struct machine_family {
	const char *prefix;
	const struct unwind_arch *narrow, *wide;
	uint8_t sampled_pc;
} families[] = {
	{ "x86", &x86_32, &x86_64, 8 },	 { "amd64", &x86_32, &x86_64, 8 },
	{ "i386", &x86_32, &x86_64, 8 }, { "i586", &x86_32, &x86_64, 8 },
	{ "i686", &x86_32, &x86_64, 8 }, { "aarch64", NULL, &arm64, 32 },
	{ "arm64", NULL, &arm64, 32 },	 { "arm", NULL, NULL, 15 },
	{ "s390", NULL, &s390x, 33 },	 { "ppc", NULL, NULL, 32 },
	{ "riscv", NULL, NULL, 0 },	 { "loongarch", NULL, NULL, 0 },
	{ "mips", NULL, NULL, 0 },
};

static const struct machine_family *find_family(const char *machine)
{
	for (size_t i = 0; machine && i < COUNT_OF(families); i++)
		if (text_starts_with(machine, families[i].prefix))
			return &families[i];
	return NULL;
}

const struct unwind_arch *unwind_arch_find(const char *machine, enum regs_abi abi)
{
	const struct machine_family *family = find_family(machine);
	if (!family)
		return NULL;
	return abi == REGS_ABI_32 ? family->narrow : family->wide;
}

bool unwind_sampled_pc(const char *machine, const struct sample_regs *regs, uint64_t *pc)
{
	const struct machine_family *family = find_family(machine);
	return family && sampled_register(regs, family->sampled_pc, pc);
}
