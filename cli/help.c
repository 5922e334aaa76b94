#include "cli/help.h"

#include "cli/commands.h"
#include "cli/output.h"

enum {
	PAGE_WIDTH = 80,
	HELP_COLUMN = 28,
};

/* Continues a line that already reaches `indent`. */
static void append_wrapped(struct buffer *out, const char *text, size_t indent)
{
	size_t column = indent;
	while (*text) {
		size_t length = strcspn(text, " \n");
		if (column > indent && column + 1 + length >= PAGE_WIDTH) {
			buffer_printf(out, "\n%*s", (int)indent, "");
			column = indent;
		}
		buffer_printf(out, "%s%.*s", column > indent ? " " : "", (int)length, text);
		column += length + (column > indent);
		text += length;
		if (*text == '\n') {
			buffer_printf(out, "\n\n%*s", (int)indent, "");
			column = indent;
		}
		text += *text != 0;
	}
	buffer_append_text(out, "\n");
}

void cli_append_option_syntax(struct buffer *out, const struct cli_option *option)
{
	if (option->letter)
		buffer_printf(out, "-%c, ", option->letter);
	buffer_printf(out, "--%s", option->name);
	if (option->value && option->value[0] == '[')
		buffer_printf(out, "[=%s", option->value + 1);
	else if (option->value)
		buffer_printf(out, " %s", option->value);
}

static void append_option(struct buffer *out, const struct cli_option *option)
{
	size_t start = out->size;
	buffer_append_text(out, option->letter ? "  " : "      ");
	cli_append_option_syntax(out, option);
	size_t width = out->size - start;
	if (width + 2 > HELP_COLUMN)
		buffer_printf(out, "\n%*s", HELP_COLUMN, "");
	else
		buffer_printf(out, "%*s", (int)(HELP_COLUMN - width), "");
	append_wrapped(out, option->help, HELP_COLUMN);
}

int cli_print_command_help(const struct cli_command *command)
{
	struct buffer out = { 0 };
	buffer_printf(&out, "usage: pconv %s [OPTIONS] %s\n\n", command->name, command->operands);
	append_wrapped(&out, command->description, 0);
	buffer_append_text(&out, "\nOptions:\n");
	for (const struct cli_option *const *table = command->options; *table; table++)
		for (const struct cli_option *option = *table; option->name; option++)
			append_option(&out, option);
	append_option(&out, &(struct cli_option){ 0, 'h', "help", NULL, "show this help" });

	buffer_append_text(&out, "\nExamples:\n");
	for (const char *line = command->examples; *line;) {
		size_t length = strcspn(line, "\n");
		buffer_printf(&out, "  %.*s\n", (int)length, line);
		line += length + (line[length] != 0);
	}
	return cli_print_and_free(&out);
}

int cli_print_overview(void)
{
	struct buffer out = { 0 };
	buffer_append_text(&out, "usage: pconv COMMAND [OPTIONS] [FILE...]\n\n"
				 "Records Linux perf events, and reads, checks and converts any "
				 "perf.data.\n\nCommands:\n");
	for (const struct cli_command *const *command = cli_commands; *command; command++)
		buffer_printf(&out, "  %-11s %s\n", (*command)->name, (*command)->summary);
	buffer_append_text(&out,
			   "\nExamples:\n"
			   "  pconv record -- ./app\n"
			   "  pconv report\n"
			   "  pconv to-html -o app.html\n"
			   "  pconv to-folded | flamegraph.pl > app.svg\n\n"
			   "'pconv COMMAND --help' describes a command, and 'pconv --version' "
			   "this build.\n");
	return cli_print_and_free(&out);
}
