/* hard_stacks MODE [NUMBER]: spends its time in spin(), on a stack that is hard to unwind. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

#define KEPT __attribute__((noinline))

enum {
	OWN_STACK_SIZE = 1 << 16,
};

static volatile long sink;
static long number;

static KEPT void spin(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 12; clock() < end;)
		for (int i = 0; i < 300000; i++)
			sink++;
}

/* Takes about NUMBER KB. */
static KEPT void down(long depth) /* NOLINT(misc-no-recursion) */
{
	volatile char room[1000] = { 0 };
	if (depth)
		down(depth - 1);
	else
		spin();
	sink += room[0];
}

static KEPT void large_frame(void)
{
	volatile char room[200000] = { 0 };
	spin();
	sink += room[0];
}

static KEPT void unused_buffer(void)
{
	volatile char room[24000];
	room[0] = 1;
	spin();
	sink += room[0];
}

static void *fresh_thread(void *unused)
{
	unused_buffer();
	sink++;
	return unused;
}

static void handler(int signal)
{
	spin();
	sink += signal;
}

static KEPT void take_signal(void)
{
	static char memory[OWN_STACK_SIZE];
	struct sigaction action = { .sa_handler = handler, .sa_flags = number ? SA_ONSTACK : 0 };
	if (sigaltstack(&(stack_t){ .ss_sp = memory, .ss_size = sizeof memory }, NULL) ||
	    sigaction(SIGUSR1, &action, NULL) || raise(SIGUSR1))
		abort();
}

static void fiber(void)
{
	down(number);
	sink++;
}

static KEPT void run_fiber(void)
{
	static char memory[OWN_STACK_SIZE];
	static ucontext_t outside, inside;
	getcontext(&inside);
	inside.uc_stack = (stack_t){ .ss_sp = memory, .ss_size = sizeof memory };
	inside.uc_link = &outside;
	makecontext(&inside, fiber, 0);
	swapcontext(&outside, &inside);
}

#ifdef __x86_64__
/* The code calls its argument, and keeps a frame pointer only if NUMBER is not 0. */
static KEPT void run_generated(void)
{
	static const char framed[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
	static const char bare[] = "\x55\x31\xed\xff\xd7\x5d\xc3";
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (code == MAP_FAILED)
		abort();
	memcpy(code, number ? framed : bare, number ? sizeof framed : sizeof bare);
	((void (*)(void (*)(void)))code)(spin);
	sink++;
}

void call_on_stack(void (*function)(void), void *top);
void tangled(void (*function)(void));

#ifdef WITH_RULES
#define RULE(text) ".cfi_" text "\n"
#else
#define RULE(text) ""
#endif

/* clang-format off */
__asm__(".text\n"
	".type call_on_stack, @function; call_on_stack: .cfi_startproc\n"
	"push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16\n"
	"mov %rsp, %rbp; .cfi_def_cfa_register rbp\n"
	"mov %rsi, %rsp; call *%rdi\n"
	"leave; .cfi_def_cfa rsp, 8\n"
	"ret; .cfi_endproc; .size call_on_stack, . - call_on_stack\n"

	/* Only rules can tell the size of this frame. */
	".type tangled, @function; tangled:\n" RULE("startproc")
	"push %rbp\n" RULE("def_cfa_offset 16") RULE("offset rbp, -16")
	"mov $4, %ebp; imul %ebp, %ebp\n"
	"sub %rbp, %rsp\n" RULE("def_cfa_offset 32")
	"call *%rdi\n"
	"add %rbp, %rsp\n" RULE("def_cfa_offset 16")
	"pop %rbp\n" RULE("def_cfa_offset 8")
	"ret\n" RULE("endproc") ".size tangled, . - tangled\n");
/* clang-format on */
#endif

int main(int count, char **arguments)
{
	const char *mode = arguments[1];
	pthread_t thread;
	number = count > 2 ? strtol(arguments[2], NULL, 10) : 0;
	if (!strcmp(mode, "deep"))
		down(number);
	else if (!strcmp(mode, "large"))
		large_frame();
	else if (!strcmp(mode, "unused"))
		return pthread_create(&thread, NULL, fresh_thread, NULL) ||
		       pthread_join(thread, NULL);
	else if (!strcmp(mode, "signal"))
		take_signal();
	else if (!strcmp(mode, "fiber"))
		run_fiber();
#ifdef __x86_64__
	static _Alignas(16) char memory[OWN_STACK_SIZE];
	if (!strcmp(mode, "generated"))
		run_generated();
	else if (!strcmp(mode, "switched"))
		call_on_stack(spin, memory + sizeof memory);
	else if (!strcmp(mode, "tangled"))
		tangled(spin);
#endif
	return !sink;
}
