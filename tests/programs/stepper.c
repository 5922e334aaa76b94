/*
 * stepper OUTPUT COMMAND...: runs an x86-64 program one instruction at a time, and keeps its true
 * stack by watching calls, returns and signals. The first time at each address it writes words:
 *
 *   the 20 registers that perf samples, N, N callers (innermost first), SIZE, SIZE bytes of stack
 *
 * At the end it prints the program's /proc/PID/maps. Exits with 77 if it may not trace.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	DEPTH = 256,
	COPY = 32768,
	SEEN = 1 << 18
};

static struct {
	uint64_t slot, address;
} callers[DEPTH];
static uint64_t depth, seen[SEEN];

static void check(bool ok, const char *what)
{
	if (!ok) {
		perror(what);
		exit(1);
	}
}

static int open_proc(pid_t pid, const char *name)
{
	char path[64];
	snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
	int fd = open(path, O_RDONLY);
	check(fd >= 0, path);
	return fd;
}

static bool is_new(uint64_t pc)
{
	size_t at = pc % SEEN;
	while (seen[at] && seen[at] != pc)
		at = (at + 40503) % SEEN;
	bool was_absent = !seen[at];
	seen[at] = pc;
	return was_absent;
}

static void push(uint64_t slot, uint64_t address)
{
	check(depth < DEPTH, "too deep");
	callers[depth].slot = slot;
	callers[depth++].address = address;
}

static void follow(int memory, const struct user_regs_struct *before,
		   const struct user_regs_struct *now, bool took_signal)
{
	while (depth && callers[depth - 1].slot < now->rsp)
		depth--;
	uint64_t top = 0;
	if (took_signal || now->rsp == before->rsp - 8)
		check(pread(memory, &top, 8, (off_t)now->rsp) == 8, "stack");
	if (took_signal)
		push(before->rsp - 1, before->rip);
	if (took_signal || (top - before->rip - 2 < 14 && now->rip != top))
		push(now->rsp, top);
}

static void write_sample(FILE *out, int memory, const struct user_regs_struct *r)
{
	static char stack[COPY];
	const uint64_t words[] = { r->rax, r->rbx, r->rcx,    r->rdx, r->rsi, r->rdi, r->rbp,
				   r->rsp, r->rip, r->eflags, r->cs,  r->ss,  r->r8,  r->r9,
				   r->r10, r->r11, r->r12,    r->r13, r->r14, r->r15, depth };
	fwrite(words, sizeof words, 1, out);
	for (size_t i = depth; i-- > 0;)
		fwrite(&callers[i].address, 8, 1, out);
	uint64_t wanted = depth ? callers[0].slot + 64 - r->rsp : 64;
	ssize_t got = pread(memory, stack, wanted < COPY ? wanted : COPY, (off_t)r->rsp);
	uint64_t size = got < 0 ? 0 : (uint64_t)got / 8 * 8;
	fwrite(&size, 8, 1, out);
	fwrite(stack, 1, size, out);
}

int main(int count, char **arguments)
{
	check(count > 2, "usage");
	pid_t pid = fork();
	if (!pid) {
		if (ptrace(PTRACE_TRACEME, 0, 0, 0) != 0)
			_exit(77);
		execv(arguments[2], arguments + 2);
		_exit(1);
	}
	int status;
	check(waitpid(pid, &status, 0) == pid, "wait");
	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	check(!ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_TRACEEXIT | PTRACE_O_EXITKILL), "trace");
	FILE *out = fopen(arguments[1], "w");
	check(out, arguments[1]);
	int memory = open_proc(pid, "mem");

	struct user_regs_struct before = { 0 }, now;
	for (long signal = 0; status >> 16 != PTRACE_EVENT_EXIT; before = now) {
		check(WIFSTOPPED(status) && !ptrace(PTRACE_GETREGS, pid, 0, &now), "step");
		follow(memory, &before, &now, signal == SIGUSR1);
		if (is_new(now.rip))
			write_sample(out, memory, &now);
		signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
		check(!ptrace(PTRACE_SINGLESTEP, pid, 0, signal) && waitpid(pid, &status, 0) == pid,
		      "step");
	}

	char text[4096];
	int maps = open_proc(pid, "maps");
	for (ssize_t got; (got = read(maps, text, sizeof text)) > 0;)
		fwrite(text, 1, (size_t)got, stdout);
	check(!fclose(out), arguments[1]);
	return 0;
}
