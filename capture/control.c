#include "capture/control.h"

#include "base/file.h"
#include "base/scoped.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>

static bool open_fifo(const char *path, int *fd, struct error *err)
{
	struct stat status;
	if (!stat(path, &status) && !S_ISFIFO(status.st_mode))
		return FAIL(err, STATUS_USAGE, "--control: %s is not a FIFO", path);
	/* With O_RDWR, opening does not block, and a writer that closes causes no EOF. */
	*fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (*fd >= 0)
		return true;
	error_set_os(err, errno, "--control: can't open %s", path);
	if (err->os_error == ENOENT)
		error_hint(err, "make it with mkfifo");
	return false;
}

static bool adopt_fd(const char *number, int useless_mode, int *fd, struct error *err)
{
	uint64_t value;
	if (!text_to_u64(number, 10, &value) || value > INT_MAX)
		return FAIL(err, STATUS_USAGE, "--control: '%s' is not a descriptor", number);
	int flags = fcntl((int)value, F_GETFL);
	if (flags < 0 || (flags & O_ACCMODE) == useless_mode)
		return FAIL(err, STATUS_USAGE, "--control: descriptor %s is not open for %s",
			    number, useless_mode == O_WRONLY ? "reading" : "writing");
	*fd = (int)value;
	return true;
}

bool control_open(struct control *control, const char *text, struct error *err)
{
	*control = (struct control){ .fd = -1, .ack_fd = -1 };
	if (!text)
		return true;
	control->owns_fds = text_starts_with(text, "fifo:");
	if (!control->owns_fds && !text_starts_with(text, "fd:"))
		return FAIL(err, STATUS_USAGE,
			    "--control takes fd:N[,ACK] or fifo:PATH[,ACK], not '%s'", text);

	const char *names = strchr(text, ':') + 1, *comma = strchr(names, ',');
	const char *ack = comma && comma[1] ? comma + 1 : NULL;
	char first[PATH_MAX];
	snprintf(first, sizeof first, "%.*s", (int)strcspn(names, ","), names);
	if (control->owns_fds)
		return open_fifo(first, &control->fd, err) &&
		       (!ack || open_fifo(ack, &control->ack_fd, err));
	return adopt_fd(first, O_WRONLY, &control->fd, err) &&
	       (!ack || adopt_fd(ack, O_RDONLY, &control->ack_fd, err));
}

void control_close(struct control *control)
{
	if (control->owns_fds) {
		drop_fd(&control->fd);
		drop_fd(&control->ack_fd);
	}
	control->fd = control->ack_fd = -1;
}

bool control_receive(struct control *control, struct error *err)
{
	ssize_t size = read(control->fd, control->pending + control->pending_size,
			    sizeof control->pending - 1 - control->pending_size);
	if (size < 0)
		return errno == EAGAIN || errno == EINTR ||
		       FAIL_OS(err, errno, "can't read the control descriptor");
	control->pending_size += (size_t)size;
	if (!size && !control->owns_fds)
		control->fd = -1;
	return true;
}

static struct control_command parse(const char *line)
{
	static const char *const verbs[] = {
		[CONTROL_ENABLE] = "enable", [CONTROL_DISABLE] = "disable",
		[CONTROL_PING] = "ping",     [CONTROL_STOP] = "stop",
		[CONTROL_EVLIST] = "evlist", [CONTROL_SNAPSHOT] = "snapshot",
	};
	size_t length = strcspn(line, " ");
	const char *rest = line + length + strspn(line + length, " ");
	for (enum control_verb verb = CONTROL_ENABLE; verb < CONTROL_UNKNOWN; verb++)
		if (strlen(verbs[verb]) == length && text_starts_with(line, verbs[verb]))
			return (struct control_command){ verb, line, *rest ? rest : NULL };
	return (struct control_command){ CONTROL_UNKNOWN, line };
}

static bool is_ready(int fd, short events)
{
	struct pollfd polled = { fd, events };
	return poll(&polled, 1, 0) > 0;
}

struct control_command control_next(struct control *control)
{
	while (control->pending_size) {
		control->pending[control->pending_size] = 0;
		size_t length = strcspn(control->pending, "\r\n");
		memcpy(control->line, control->pending, length);
		control->line[length] = 0;
		struct control_command command = parse(control->line);

		/* A newline or a NUL ends a command. As in perf, a pause ends a known one. */
		bool is_whole = length < control->pending_size ||
				length == sizeof control->pending - 1 ||
				(command.verb != CONTROL_UNKNOWN && !is_ready(control->fd, POLLIN));
		if (!is_whole)
			break;
		size_t used = MIN(length + 1, control->pending_size);
		control->pending_size -= used;
		memmove(control->pending, control->pending + used, control->pending_size);
		if (length)
			return command;
	}
	return (struct control_command){ CONTROL_NONE };
}

bool control_acknowledge(const struct control *control)
{
	/* perf sends "ack\n" with its NUL, and programs written for it read all five bytes. */
	static const char ack[] = "ack\n";
	if (control->ack_fd < 0)
		return true;
	errno = EAGAIN;
	return is_ready(control->ack_fd, POLLOUT) && file_write(control->ack_fd, ack, sizeof ack);
}
