#include "cli/interrupt_pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static int ends[2], request_ends[2];

static void pass_on(int number, siginfo_t *info, void *context)
{
	(void)context;
	int saved = errno;
	struct interrupt interrupt = { 0 };
	interrupt.number = number;
	interrupt.is_from_terminal = number == SIGINT && info->si_code == SI_KERNEL;
	(void)!write(ends[1], &interrupt, sizeof interrupt);
	errno = saved;
}

bool cli_pipe_interrupts(int *fd, struct error *err)
{
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		return FAIL_OS(err, errno, "can't make a pipe");
	*fd = ends[0];

	/* Without SA_RESTART, so that waiting for the reader of a FIFO can be interrupted. */
	struct sigaction action = { .sa_sigaction = pass_on, .sa_flags = SA_SIGINFO }, hangup;
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN) /* as nohup has it */
		sigaction(SIGHUP, &action, NULL);
	return true;
}

static void pass_on_request(int number)
{
	(void)number;
	int saved = errno;
	(void)!write(request_ends[1], "", 1);
	errno = saved;
}

bool cli_pipe_requests(int *fd, struct error *err)
{
	if (pipe2(request_ends, O_CLOEXEC | O_NONBLOCK))
		return FAIL_OS(err, errno, "can't make a pipe");
	*fd = request_ends[0];
	sigaction(SIGUSR2,
		  &(struct sigaction){ .sa_handler = pass_on_request, .sa_flags = SA_RESTART },
		  NULL);
	return true;
}

struct interrupt cli_take_interrupt(int fd)
{
	struct interrupt interrupt;
	if (read(fd, &interrupt, sizeof interrupt) != sizeof interrupt)
		return (struct interrupt){ 0 };
	return interrupt;
}
