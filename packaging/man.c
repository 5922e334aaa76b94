/* man: the manual pages, in man(7) markup. */
#include "packaging/generate.h"

#include "cli/help.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Appends one line of text so that none of it is taken for markup or typeset as prose. */
static void append_line(struct buffer *out, const char *text, size_t length)
{
	static const char *const escapes[128] = {
		['\\'] = "\\e",	 ['-'] = "\\-",	  ['\''] = "\\(aq",
		['`'] = "\\(ga", ['~'] = "\\(ti", ['^'] = "\\(ha",
	};
	if (text[0] == '.')
		buffer_append_text(out, "\\&");
	for (size_t i = 0; i < length; i++) {
		unsigned char c = text[i];
		if (c < COUNT_OF(escapes) && escapes[c])
			buffer_append_text(out, escapes[c]);
		else
			buffer_append(out, &c, 1);
	}
	buffer_append_text(out, "\n");
}

static void append_lines(struct buffer *out, const char *text, const char *between)
{
	while (text && *text) {
		size_t length = strcspn(text, "\n");
		append_line(out, text, length);
		text += length + strspn(text + length, "\n");
		if (*text)
			buffer_append_text(out, between);
	}
}

static void append_date(struct buffer *out)
{
	const char *reproducible = getenv("SOURCE_DATE_EPOCH");
	time_t when = reproducible ? (time_t)strtoll(reproducible, NULL, 10) : time(NULL);
	struct tm date = { 0 };
	gmtime_r(&when, &date);
	buffer_printf(out, "%d-%02d-%02d", date.tm_year + 1900, date.tm_mon + 1, date.tm_mday);
}

static void append_title(struct buffer *out, const char *command, const char *summary)
{
	buffer_append_text(out, command ? ".TH PCONV-" : ".TH PCONV");
	for (const char *c = command; c && *c; c++)
		buffer_printf(out, "%c", toupper(*c));
	buffer_append_text(out, " 1 ");
	append_date(out);
	buffer_append_text(out, " \"pconv " PCONV_VERSION "\" \"User Commands\"\n"
				".nh\n.ad l\n.SH NAME\n");
	buffer_printf(out, "pconv%s%s \\- ", command ? "-" : "", command ? command : "");
	append_lines(out, summary, "");
}

static void append_examples(struct buffer *out, const char *examples)
{
	buffer_append_text(out, ".SH EXAMPLES\n.EX\n");
	append_lines(out, examples, "");
	buffer_append_text(out, ".EE\n");
}

static void append_option(struct buffer *out, const struct cli_option *option)
{
	struct buffer syntax = { 0 };
	cli_append_option_syntax(&syntax, option);
	buffer_append_text(out, ".TP\n.B ");
	if (syntax.failed)
		out->failed = true;
	else
		append_line(out, (const char *)syntax.data, syntax.size);
	buffer_free(&syntax);
	append_lines(out, option->help, ".IP\n");
}

static const char runner_statuses[] = "That of the command that was run, or:\n"
				      ".TP\n.B 125\npconv itself failed, or was used wrongly\n"
				      ".TP\n.B 126\nthe command can't be run\n"
				      ".TP\n.B 127\nthe command was not found\n";

static const char statuses[] =
	".TP\n.B 0\nthe output is complete\n"
	".TP\n.B 1\nthe system refused: can't open, can't write, out of memory\n"
	".TP\n.B 2\nwrong usage\n"
	".TP\n.B 3\nthe input is malformed, or is not a recording\n"
	".TP\n.B 4\nthe input is cut short or unfinished\n"
	".TP\n.B 5\nthe input is valid, but unsupported or past a stated limit\n"
	".TP\n.B 6\ndiff \\-\\-fail\\-above has found a regression\n";

void render_command_page(struct buffer *out, const struct cli_command *command)
{
	append_title(out, command->name, command->summary);
	buffer_printf(out, ".SH SYNOPSIS\n.B pconv %s\n[OPTIONS]\n", command->name);
	append_lines(out, command->operands, "");
	buffer_append_text(out, ".SH DESCRIPTION\n");
	append_lines(out, command->description, ".PP\n");

	buffer_append_text(out, ".SH OPTIONS\n");
	const struct cli_option *option;
	for (size_t i = 0; (option = option_at(command, i)); i++)
		append_option(out, option);

	buffer_printf(out, ".SH EXIT STATUS\n%s",
		      command->runs_program ? runner_statuses : statuses);
	append_examples(out, command->examples);
	buffer_append_text(out, ".SH SEE ALSO\n.BR pconv (1)\n");
}

void render_overview_page(struct buffer *out)
{
	append_title(out, NULL, "record Linux perf events, and check and convert any perf.data");
	buffer_append_text(
		out,
		".SH SYNOPSIS\n.B pconv\nCOMMAND [OPTIONS] [FILE...]\n.br\n.B pconv \\-\\-version\n"
		".SH DESCRIPTION\n"
		"pconv samples and counts programs, and turns recordings made by itself or by\n"
		".BR perf (1)\ninto flame graphs, folded stacks, JSON and pprof profiles.\n.PP\n"
		"FILE is\n.I perf.data\nunless another is named, and\n.B \\-\nis standard input.\n"
		"Results go to standard output, or to the file named by\n.BR \\-o .\n"
		"Messages go to standard error.\n"
		".B \\-\\-version\nlists the optional features of this build.\n"
		".SH COMMANDS\n");
	for (size_t i = 0; cli_commands[i]; i++) {
		buffer_printf(out, ".TP\n.BR pconv-%s (1)\n", cli_commands[i]->name);
		append_lines(out, cli_commands[i]->summary, "");
	}
	buffer_printf(out,
		      ".SH EXIT STATUS\n%s.PP\nCommands that run a program pass on its status.\n",
		      statuses);
	append_examples(out, "pconv record -- ./app\n"
			     "pconv to-html -o app.html\n"
			     "pconv to-folded | flamegraph.pl > app.svg");
	buffer_append_text(out, ".SH SEE ALSO\n.BR perf (1),\n.BR perf_event_open (2)\n");
}
