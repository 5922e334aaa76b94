#include "cli/terminal.h"

#include "base/file.h"
#include "base/scoped.h"
#include "base/text.h"
#include "cli/messages.h"
#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

enum {
	WIDTH_WITHOUT_TERMINAL = 120,
	MOST_WIDTH = 100000,
};

static bool is_terminal(const char *path)
{
	return (!path || !strcmp(path, "-")) && isatty(STDOUT_FILENO);
}

static bool is_dumb(void)
{
	const char *kind = getenv("TERM");
	return kind && !strcmp(kind, "dumb");
}

/* Zeroes where it is unknown. */
static struct winsize terminal_size(void)
{
	struct winsize size;
	return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) ? (struct winsize){ 0 } : size;
}

struct text_style cli_text_style(const char *path)
{
	const char *columns = getenv("COLUMNS"), *no_colour = getenv("NO_COLOR");
	uint64_t width;
	if (!columns || !text_to_u64(columns, 10, &width) || !width || width > MOST_WIDTH)
		width = is_terminal(path) ? terminal_size().ws_col : 0;
	return (struct text_style){ width ? (size_t)width : WIDTH_WITHOUT_TERMINAL,
				    is_terminal(path) && !is_dumb() && !(no_colour && *no_colour) };
}

static bool needs_pager(const struct buffer *text)
{
	size_t lines = 0;
	for (size_t i = 0; i < text->size; i++)
		lines += text->data[i] == '\n';
	unsigned rows = terminal_size().ws_row;
	return !is_dumb() && lines >= (rows ? rows : 24);
}

/* Returns 0 or an errno. */
static int spawn_pager(const char *pager, int input, pid_t *pid)
{
	char *const words[] = { "sh", "-c", (char *)pager, NULL };
	posix_spawn_file_actions_t actions;
	int failure = posix_spawn_file_actions_init(&actions);
	if (failure)
		return failure;
	if (!(failure = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO)))
		failure = posix_spawn(pid, "/bin/sh", &actions, NULL, words, environ);
	posix_spawn_file_actions_destroy(&actions);
	return failure;
}

/* Empties `text` if the pager ran. One that is not installed leaves it to be printed. */
static bool page(const char *pager, struct buffer *text, struct error *err)
{
	int ends[2], status;
	pid_t pid;
	/* Colours stay, and so does the text when less ends. */
	if (setenv("LESS", "FRX", 0) || pipe2(ends, O_CLOEXEC))
		return FAIL_OS(err, errno, "can't start the pager");
	int failure = spawn_pager(pager, ends[0], &pid);
	close(ends[0]);
	/* Ctrl-C is the pager's, which must not outlive this process on the terminal. */
	void (*on_interrupt)(int) = signal(SIGINT, SIG_IGN);
	int write_failure = failure || file_write(ends[1], text->data, text->size) ? 0 : errno;
	if (close(ends[1]) && !write_failure)
		write_failure = errno;
	while (!failure && waitpid(pid, &status, 0) < 0)
		failure = errno == EINTR ? 0 : errno;
	signal(SIGINT, on_interrupt);
	if (write_failure && write_failure != EPIPE) /* which only means that the reader has quit */
		return FAIL_OS(err, write_failure, "can't write to the pager");
	if (!failure && !(WIFEXITED(status) && WEXITSTATUS(status)))
		text->size = 0;
	return true;
}

struct paged_job {
	cli_text_job *job;
	void *context;
	bool is_on_terminal;
};

static bool run_and_page(void *context, struct output *out, struct error *err)
{
	const struct paged_job *paged = context;
	struct buffer *text = &out->buffer;
	if (!paged->job(paged->context, text, err) || (text->failed && !FAIL_MEMORY(err)))
		return false;
	const char *pager = getenv("PAGER");
	pager = pager ? pager : "command -v less >/dev/null && exec less";
	return !paged->is_on_terminal || !*pager || !needs_pager(text) || page(pager, text, err);
}

int cli_run_paged(const char *path, cli_text_job *job, void *context)
{
	return cli_run_job(path, CLI_TEXT, run_and_page,
			   &(struct paged_job){ job, context, is_terminal(path) });
}
