#include "capture/child.h"

#include "base/libc.h"
#include "base/scoped.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
	STATUS_NEVER_RAN = 125,
	STATUS_CANNOT_RUN = 126,
	STATUS_NOT_FOUND = 127,
	GRACE_MS = 2000,
	GRACE_STEP_MS = 10,
};

void child_origin_save(struct child_origin *origin)
{
	*origin = (struct child_origin){ 0 };
	getrlimit(RLIMIT_NOFILE, &origin->descriptor_limit);
	pthread_sigmask(SIG_SETMASK, NULL, &origin->blocked);
	sigemptyset(&origin->ignored);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;
		if (!sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN)
			sigaddset(&origin->ignored, number);
	}
	if (sigismember(&origin->ignored, SIGCHLD))
		signal(SIGCHLD, SIG_DFL);
}

static ssize_t receive(int fd, void *data, size_t size)
{
	return RETRY_INTERRUPTED(read(fd, data, size));
}

/* Ctrl-C then passes it by. */
static void set_apart(void)
{
	setsid();
	int nothing = open("/dev/null", O_RDONLY);
	if (nothing > STDIN_FILENO) {
		dup2(nothing, STDIN_FILENO);
		close(nothing);
	}
}

/* The parent may have threads, so this makes only calls that are safe in a signal handler. */
static _Noreturn void run_when_released(char *const argv[], const struct child_origin *origin,
					int gate_fd, int stdout_fd)
{
	for (int number = 1; number < NSIG; number++)
		signal(number, sigismember(&origin->ignored, number) == 1 ? SIG_IGN : SIG_DFL);
	if (origin->is_apart)
		set_apart();
	char go;
	if (receive(gate_fd, &go, 1) != 1)
		_exit(STATUS_NEVER_RAN);
	sigprocmask(SIG_SETMASK, &origin->blocked, NULL);
	if (origin->descriptor_limit.rlim_max)
		setrlimit(RLIMIT_NOFILE, &origin->descriptor_limit);
	if (origin->environment)
		environ = origin->environment;
	if (stdout_fd < 0 || dup2(stdout_fd, STDOUT_FILENO) >= 0)
		execvp(argv[0], argv);
	int cause = errno;
	send(gate_fd, &cause, sizeof cause, MSG_NOSIGNAL);
	_exit(cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

static int open_exit_fd(pid_t pid)
{
#ifdef SYS_pidfd_open
	return (int)syscall(SYS_pidfd_open, pid, 0);
#else
	(void)pid;
	return -1;
#endif
}

bool child_spawn(struct child *child, char *const argv[], const struct child_origin *origin,
		 int stdout_fd, struct error *err)
{
	*child = (struct child){ .exit_fd = -1, .gate_fd = -1 };
	/*
	 * One socket carries the release to the child, and the errno of a failed exec back. Unlike
	 * a pipe, it can be written without SIGPIPE.
	 */
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return FAIL_OS(err, errno, "can't prepare to run %s", argv[0]);

	/* No handler of ours may run in the child. */
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pid_t pid = fork();
	if (!pid) {
		close(ends[0]);
		run_when_released(argv, origin, ends[1], stdout_fd);
	}
	int cause = errno;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return FAIL_OS(err, cause, "can't start a process for %s", argv[0]);
	}
	*child = (struct child){
		.pid = pid,
		.exit_fd = open_exit_fd(pid),
		.gate_fd = ends[0],
		.name = argv[0],
		.is_apart = origin->is_apart,
	};
	return true;
}

static bool reap(struct child *child, int flags)
{
	if (child->ended || !child->pid)
		return child->ended;
	int status;
	pid_t reaped = RETRY_INTERRUPTED(wait4(child->pid, &status, flags, &child->usage));
	if (!reaped)
		return false;
	child->ended = true;
	if (reaped < 0) {
		child->status = STATUS_NEVER_RAN; /* someone else took its status */
	} else if (WIFSIGNALED(status)) {
		child->fatal_signal = WTERMSIG(status);
		child->status = 128 + child->fatal_signal;
	} else {
		child->status = WEXITSTATUS(status);
	}
	return true;
}

bool child_release(struct child *child, struct error *err)
{
	SCOPED(fd) int gate_fd = take_fd(&child->gate_fd);
	int cause = 0;
	if (RETRY_INTERRUPTED(send(gate_fd, "", 1, MSG_NOSIGNAL)) != 1) {
		cause = errno;
		kill(child->pid, SIGKILL);
	} else if (receive(gate_fd, &cause, sizeof cause) != sizeof cause) {
		return child->released = true;
	}
	reap(child, 0);
	child->status = cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
	error_set_os(err, cause, "can't run %s", child->name);
	if (cause == ENOENT && !strchr(child->name, '/') && !access(child->name, X_OK))
		error_hint(err, "it is not in PATH; did you mean ./%s?", child->name);
	return false;
}

bool child_has_ended(struct child *child)
{
	return reap(child, WNOHANG);
}

void child_terminate(struct child *child)
{
	if (!child->pid || child_has_ended(child))
		return;
	pid_t addressee = child->is_apart && child->released ? -child->pid : child->pid;
	if (child->released) {
		kill(addressee, SIGTERM);
		for (int waited = 0; waited < GRACE_MS; waited += GRACE_STEP_MS) {
			poll(&(struct pollfd){ child->ended ? -1 : child->exit_fd, POLLIN, 0 }, 1,
			     GRACE_STEP_MS);
			if (child_has_ended(child) && (addressee > 0 || kill(addressee, 0)))
				return;
		}
	}
	kill(addressee, SIGKILL);
	reap(child, 0);
}

void child_close(struct child *child)
{
	if (!child->pid)
		return;
	child_terminate(child);
	drop_fd(&child->gate_fd);
	drop_fd(&child->exit_fd);
}
