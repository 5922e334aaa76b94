#include "cli/messages.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/scoped.h"
#include "base/text.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

enum {
	PROGRESS_AFTER_MS = 400,
	PROGRESS_EVERY_MS = 100,
	MOST_HELD_BYTES = 1 << 20,
};

static pthread_mutex_t terminal_lock = PTHREAD_MUTEX_INITIALIZER;
static bool quiet, progress_stopped, progress_shown;

static pthread_mutex_t held_lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer held; /* notices, each with its NUL */
static bool is_holding;

void cli_set_quiet(void)
{
	quiet = true;
}

void cli_stop_progress(void)
{
	progress_stopped = true;
}

void cli_clear_progress(void)
{
	pthread_mutex_lock(&terminal_lock);
	if (progress_shown)
		fputs("\r\033[K", stderr);
	progress_shown = false;
	pthread_mutex_unlock(&terminal_lock);
}

void cli_say(const char *format, ...)
{
	char text[8400];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);

	SCOPED(buffer) struct buffer safe = { 0 };
	for (const char *line = text; *line;) {
		size_t length = strcspn(line, "\n");
		buffer_append_text(&safe, line == text ? "pconv: " : "  ");
		text_append_printable(&safe, line, length);
		buffer_append_text(&safe, "\n");
		line += length + (line[length] != 0);
	}
	const char *message = buffer_text(&safe);
	cli_clear_progress();
	message = safe.failed ? "pconv: out of memory\n" : message;
	(void)!file_write(STDERR_FILENO, message, strlen(message)); /* there is nobody to tell */
}

int cli_fail(const struct error *err)
{
	if (err->os_error == EPIPE)
		return (int)err->status;
	char text[2200];
	error_describe(err, text, sizeof text);
	cli_say("%s%s%s%s", text, err->hint[0] ? "\n" : "", err->hint,
		err->salvageable ? "\n--salvage converts every whole record" : "");
	return (int)err->status;
}

void cli_hold_notices(void)
{
	is_holding = true;
}

void cli_release_notices(bool print)
{
	for (size_t at = 0; print && at < held.size; at += strlen((char *)held.data + at) + 1)
		cli_say("%s", held.data + at);
	buffer_free(&held);
	is_holding = false;
}

static void print_notice(void *context, const struct notice *notice)
{
	(void)context;
	if (quiet)
		return;
	char text[NOTICE_TEXT_SIZE];
	notice_describe(notice, text);
	const char *prefix = notice->level == NOTICE_WARNING ? "warning: " : "note: ";
	pthread_mutex_lock(&held_lock);
	if (is_holding && held.size < MOST_HELD_BYTES &&
	    buffer_reserve(&held, strlen(prefix) + strlen(text) + 1)) {
		buffer_append_text(&held, prefix);
		buffer_append(&held, text, strlen(text) + 1);
	} else {
		cli_release_notices(true);
		cli_say("%s%s", prefix, text);
	}
	pthread_mutex_unlock(&held_lock);
}

static bool progress_is_due(void)
{
	static uint64_t due_ms;
	uint64_t now_ms = (uint64_t)monotonic_ms();
	if (!due_ms)
		due_ms = isatty(STDERR_FILENO) ? now_ms + PROGRESS_AFTER_MS : UINT64_MAX;
	if (now_ms < due_ms)
		return false;
	due_ms = now_ms + PROGRESS_EVERY_MS;
	return true;
}

static void print_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
	(void)context;
	pthread_mutex_lock(&terminal_lock);
	if (!quiet && !progress_stopped && progress_is_due()) {
		if (total)
			fprintf(stderr, "\r\033[Kpconv: %s %.0f%%", stage,
				100.0 * (double)MIN(done, total) / (double)total);
		else
			fprintf(stderr, "\r\033[Kpconv: %s %.0f MB", stage, (double)done / 1e6);
		progress_shown = true;
	}
	pthread_mutex_unlock(&terminal_lock);
}

const struct notifier cli_notifier = { .notice = print_notice, .progress = print_progress };
