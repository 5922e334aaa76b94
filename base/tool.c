#include "base/tool.h"

#include "base/clock.h"
#include "base/scoped.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

enum {
	READ_BYTES = 1 << 16,
};

/* Returns 0 or an errno. */
static int spawn(const struct tool_run *run, int output, pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	int failure = posix_spawn_file_actions_init(&actions);
	if (failure)
		return failure;
	if (!(failure = posix_spawn_file_actions_adddup2(&actions, run->input, STDIN_FILENO)) &&
	    !(failure = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO)) &&
	    !(failure = posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO)))
		failure = posix_spawnp(pid, run->words[0], &actions, NULL,
				       (char *const *)run->words, environ);
	posix_spawn_file_actions_destroy(&actions);
	return failure;
}

static bool collect(const struct tool_run *run, int fd, int64_t deadline, struct buffer *output,
		    enum tool_end *end, struct error *err)
{
	for (size_t total = 0; total <= run->most_bytes;) {
		int64_t left = deadline - monotonic_ms();
		int ready = left > 0 ? poll(&(struct pollfd){ fd, POLLIN }, 1, (int)left) : 0;
		if (!ready) {
			*end = TOOL_TOOK_TOO_LONG;
			return true;
		}
		uint8_t *room = buffer_reserve(output, READ_BYTES);
		if (!room)
			return FAIL_MEMORY(err);
		ssize_t got = ready < 0 ? -1 : read(fd, room, READ_BYTES);
		if (got < 0 && errno == EINTR)
			continue;
		if (got <= 0)
			return !got || FAIL_OS(err, errno, "can't read from %s", run->words[0]);
		output->size += (size_t)got;
		total += (size_t)got;
	}
	*end = TOOL_SAID_TOO_MUCH;
	return true;
}

/* It may close its output and stay. Where SIGCHLD is ignored, its status is lost. */
static enum tool_end await(pid_t pid, int64_t deadline)
{
	for (int status; monotonic_ms() < deadline; poll(NULL, 0, 1)) {
		pid_t ended = waitpid(pid, &status, WNOHANG);
		if (ended)
			return ended < 0 || (WIFEXITED(status) && !WEXITSTATUS(status))
				       ? TOOL_SUCCEEDED
				       : TOOL_FAILED;
	}
	return TOOL_TOOK_TOO_LONG;
}

bool tool_run(const struct tool_run *run, struct buffer *output, enum tool_end *end,
	      struct error *err)
{
	int ends[2];
	pid_t pid;
	if (pipe2(ends, O_CLOEXEC))
		return FAIL_OS(err, errno, "can't start %s", run->words[0]);
	SCOPED(fd) int reading = ends[0];
	int failure = spawn(run, ends[1], &pid);
	drop_fd(&ends[1]);
	*end = TOOL_NOT_INSTALLED;
	if (failure)
		return failure == ENOENT || failure == ENOTDIR || failure == EACCES ||
		       failure == ENOEXEC || FAIL_OS(err, failure, "can't start %s", run->words[0]);

	int64_t deadline = monotonic_ms() + (int64_t)run->most_seconds * 1000;
	*end = TOOL_SUCCEEDED;
	bool ok = collect(run, reading, deadline, output, end, err);
	if (ok && *end == TOOL_SUCCEEDED)
		*end = await(pid, deadline);
	if ((!ok || *end >= TOOL_SAID_TOO_MUCH) && !waitpid(pid, NULL, WNOHANG)) {
		kill(pid, SIGKILL);
		while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
			continue;
	}
	return ok;
}
