#include "capture/sampling/thread_peek.h"

#include "base/file.h"
#include "capture/sampling/ring.h"
#include "capture/sampling/synthesize.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/uio.h>

enum {
	MOST_OPEN = 16384,
	MOST_PAGES = 17, /* that a copy of the stack touches */
	LINE_SIZE = 256,
};

struct thread_peeker thread_peeker_make(const struct capture_system *system,
					bool may_raise_descriptor_limit)
{
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_NOFILE, &limit);
	struct rlimit raised = { limit.rlim_max, limit.rlim_max };
	if (may_raise_descriptor_limit && !setrlimit(RLIMIT_NOFILE, &raised))
		limit = raised;
	return (struct thread_peeker){ procfs_at(system->proc_root),
				       .most_open = (size_t)MIN(limit.rlim_cur / 4, MOST_OPEN) };
}

void thread_peeker_free(struct thread_peeker *peeker)
{
	for (size_t i = 0; peeker->fds.slots && i <= peeker->fds.mask; i++)
		if (peeker->fds.slots[i].value_plus_one)
			close((int)(peeker->fds.slots[i].value_plus_one - 1));
	map_free(&peeker->fds);
}

void thread_peeker_forget(struct thread_peeker *peeker, int32_t tid)
{
	uint32_t fd = map_get(&peeker->fds, (uint32_t)tid);
	if (fd == NO_INDEX)
		return;
	map_remove(&peeker->fds, (uint32_t)tid);
	close((int)fd);
	peeker->open_count--;
}

static int open_file(const struct thread_peeker *peeker, int32_t tid, const char *name)
{
	char path[PATH_MAX];
	pid_t entry = procfs_entry_of(peeker->proc, tid);
	snprintf(path, sizeof path, "%s/%d/task/%d/%s", peeker->proc.root, entry, entry, name);
	return entry ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
}

static bool read_line(int fd, char line[static LINE_SIZE])
{
	ssize_t size = fd < 0 ? -1 : pread(fd, line, LINE_SIZE - 1, 0);
	line[MAX(size, 0)] = '\0';
	return size >= 0;
}

static bool read_syscall(struct thread_peeker *peeker, int32_t tid, char line[static LINE_SIZE])
{
	uint32_t kept = map_get(&peeker->fds, (uint32_t)tid);
	if (kept != NO_INDEX && read_line((int)kept, line))
		return true;
	thread_peeker_forget(peeker, tid);
	int fd = open_file(peeker, tid, "syscall");
	bool was_read = read_line(fd, line);
	int cause = errno;
	if (was_read && peeker->open_count < peeker->most_open &&
	    map_put(&peeker->fds, (uint32_t)tid, (uint32_t)fd))
		peeker->open_count++;
	else
		drop_fd(&fd);
	errno = cause;
	return was_read;
}

/* Anyone may read `stat`, which starts "TID (NAME) STATE". */
static bool read_state(const struct thread_peeker *peeker, int32_t tid, enum peek_state *state,
		       struct error *err)
{
	char line[LINE_SIZE];
	SCOPED(fd) int fd = open_file(peeker, tid, "stat");
	if (!read_line(fd, line)) {
		/* With a /proc of another pid namespace, nothing can be told. */
		*state = errno == ENOENT || errno == ESRCH ? PEEK_GONE : PEEK_RUNNABLE;
		return synthesize_may_skip("a thread's state", err);
	}
	const char *end = strrchr(line, ')');
	char letter = end && end[1] ? end[2] : 'X';
	*state = letter == 'R' ? PEEK_RUNNABLE : strchr("ZX", letter) ? PEEK_GONE : PEEK_BLOCKED;
	return true;
}

/* A read ends before the first piece that is not mapped, so each page is a piece. */
static ssize_t copy_stack(int32_t tid, uint64_t sp, uint8_t *stack, size_t room)
{
	struct iovec ours = { stack, room }, theirs[MOST_PAGES];
	size_t page = ring_page_size(), count = 0;
	for (size_t done = 0; done < room && count < MOST_PAGES; count++) {
		size_t size = MIN(page - (size_t)(sp + done) % page, room - done);
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process */
		theirs[count] = (struct iovec){ (void *)(uintptr_t)(sp + done), size };
		done += size;
	}
	return process_vm_readv(tid, &ours, 1, theirs, count, 0);
}

/* The line is "running", or a number, perhaps six arguments, and then sp and pc. */
static void parse_registers(char *line, struct thread_peek *peek)
{
	uint64_t sp = 0, pc = 0;
	for (char *word = strchr(line, ' '); word && *word == ' ' && word[1];) {
		sp = pc;
		char *before = word;
		pc = strtoull(before, &word, 16);
		if (word == before)
			return;
	}
	peek->sp = sp;
	peek->pc = pc;
}

bool thread_peek(struct thread_peeker *peeker, int32_t tid, uint8_t *stack, size_t room,
		 struct thread_peek *peek, struct error *err)
{
	*peek = (struct thread_peek){ PEEK_RUNNABLE };
	char line[LINE_SIZE];
	if (!read_syscall(peeker, tid, line))
		peek->is_denied = errno == EACCES || errno == EPERM;
	else if (line[0] == 'r')
		return true;
	parse_registers(line, peek);
	/* Kernel threads and zombies have no user registers. */
	if (!peek->sp || !peek->pc) {
		peek->sp = peek->pc = 0;
		return read_state(peeker, tid, &peek->state, err);
	}
	peek->state = PEEK_BLOCKED;
	ssize_t size = room ? copy_stack(tid, peek->sp, stack, room) : 0;
	peek->is_denied = size < 0 && (errno == EPERM || errno == ENOSYS);
	peek->stack_size = (size_t)MAX(size, 0) / 8 * 8;
	return true;
}

const char *thread_peek_explain_denial(const struct capture_system *system)
{
	int64_t scope = system_setting(system, "yama/ptrace_scope", 0);
	if (scope == 1)
		return "because kernel.yama.ptrace_scope is 1, or the program forbids it\n"
		       "record as root; Yama also allows it for a command that pconv starts";
	if (scope == 2)
		return "because kernel.yama.ptrace_scope is 2\nrecord as root";
	if (scope > 2)
		return "because kernel.yama.ptrace_scope is 3\n"
		       "root still gets the stacks of waits that begin while it records";
	return "as for a program that changed its user or is not dumpable, or under a seccomp "
	       "filter\nrecord as root, with CAP_SYS_PTRACE";
}
