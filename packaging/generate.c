/* Run by the build. Usage: generate MAN_FOLDER BASH_FILE ZSH_FILE FISH_FILE */
#include "packaging/generate.h"

#include "base/output.h"

#include <err.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

const struct cli_option *option_at(const struct cli_command *command, size_t index)
{
	static const struct cli_option help = { 0, 'h', "help", NULL, "show a summary of usage" };
	for (const struct cli_option *const *table = command->options; *table; table++)
		for (const struct cli_option *option = *table; option->name; option++)
			if (!index--)
				return option;
	return index ? NULL : &help;
}

static void save_and_free(struct buffer *text, const char *path)
{
	struct output out;
	struct error error;
	if (text->failed)
		errx(1, "out of memory");
	if (!output_open(&out, path, OUTPUT_AS_USUAL, &error) ||
	    !output_write(&out, text->data, text->size, &error) || !output_commit(&out, &error))
		errx(1, "%s", error.message);
	output_close(&out);
	buffer_free(text);
}

static void save_page(const char *folder, const struct cli_command *command)
{
	struct buffer text = { 0 };
	char path[PATH_MAX];
	if (command) {
		snprintf(path, sizeof path, "%s/pconv-%s.1", folder, command->name);
		render_command_page(&text, command);
	} else {
		snprintf(path, sizeof path, "%s/pconv.1", folder);
		render_overview_page(&text);
	}
	save_and_free(&text, path);
}

static void save_completion(const char *path, void (*render)(struct buffer *))
{
	struct buffer text = { 0 };
	render(&text);
	save_and_free(&text, path);
}

int main(int argc, char **argv)
{
	if (argc != 5)
		errx(2, "usage: generate MAN_FOLDER BASH_FILE ZSH_FILE FISH_FILE");
	if (mkdir(argv[1], 0777) && errno != EEXIST)
		err(1, "%s", argv[1]);
	save_page(argv[1], NULL);
	for (size_t i = 0; cli_commands[i]; i++)
		save_page(argv[1], cli_commands[i]);
	save_completion(argv[2], render_bash_completion);
	save_completion(argv[3], render_zsh_completion);
	save_completion(argv[4], render_fish_completion);
	return 0;
}
