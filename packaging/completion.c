/* completion: the scripts that complete commands, flags and their values in bash, zsh and fish. */
#include "packaging/generate.h"

#include <string.h>

enum value_kind {
	VALUE_NONE,
	VALUE_OPTIONAL, /* only ever attached to its flag */
	VALUE_TEXT,
	VALUE_FILE,
	VALUE_FOLDER,
};

static enum value_kind value_kind(const struct cli_option *option)
{
	if (!option->value)
		return VALUE_NONE;
	if (option->value[0] == '[')
		return VALUE_OPTIONAL;
	if (!strcmp(option->value, "DIR"))
		return VALUE_FOLDER;
	return !strcmp(option->value, "FILE") ? VALUE_FILE : VALUE_TEXT;
}

/* For use inside single quotes; a backslash goes before each of `special`. */
static void append_quoted(struct buffer *out, const char *text, const char *special)
{
	for (; *text && *text != '\n'; text++) {
		if (*text == '\'')
			buffer_append_text(out, "'\\''");
		else
			buffer_printf(out, "%s%c", strchr(special, *text) ? "\\" : "", *text);
	}
}

/* A line that sets `variable` to the flags whose values are of one kind. */
static void append_bash_flags(struct buffer *out, const struct cli_command *command,
			      const char *variable, enum value_kind kind)
{
	const struct cli_option *option;
	buffer_printf(out, "        %s+='", variable);
	for (size_t i = 0; (option = option_at(command, i)); i++) {
		if (value_kind(option) != kind)
			continue;
		if (option->letter)
			buffer_printf(out, " -%c", option->letter);
		buffer_printf(out, " --%s", option->name);
	}
	buffer_append_text(out, " '\n");
}

static const char bash_ending[] =
	"    *) return ;;\n"
	"    esac\n"
	"\n"
	"    # Bash splits --flag=value into three words.\n"
	"    [[ $word == = ]] && word=\n"
	"    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}\n"
	"    if [[ \" ${COMP_WORDS[*]:0:COMP_CWORD} \" == *' -- '* ]]; then\n"
	"        [[ $runs && $before == -- ]] && mapfile -t COMPREPLY < <(compgen -c -- "
	"\"$word\")\n"
	"    elif [[ $texts == *\" $before \"* ]]; then\n"
	"        compopt +o default 2>/dev/null\n"
	"    elif [[ $folders == *\" $before \"* ]]; then\n"
	"        compopt +o default -o dirnames 2>/dev/null\n"
	"    elif [[ $files != *\" $before \"* && $word == -* ]]; then\n"
	"        mapfile -t COMPREPLY < <(compgen -W \"$switches $texts $files $folders\" -- "
	"\"$word\")\n"
	"    fi\n"
	"    return 0\n"
	"}\n"
	"complete -o default -F _pconv pconv\n";

void render_bash_completion(struct buffer *out)
{
	buffer_append_text(out, "# Completion of pconv for bash.\n"
				"_pconv() {\n"
				"    local word=${COMP_WORDS[COMP_CWORD]} "
				"before=${COMP_WORDS[COMP_CWORD - 1]}\n"
				"    local switches='' texts='' files='' folders='' runs=''\n"
				"    COMPREPLY=()\n"
				"    if ((COMP_CWORD == 1)); then\n"
				"        mapfile -t COMPREPLY < <(compgen -W '");
	for (size_t i = 0; cli_commands[i]; i++)
		buffer_printf(out, "%s ", cli_commands[i]->name);
	buffer_append_text(out, "--help --version' -- \"$word\")\n"
				"        return\n"
				"    fi\n\n"
				"    case ${COMP_WORDS[1]} in\n");
	for (size_t i = 0; cli_commands[i]; i++) {
		const struct cli_command *command = cli_commands[i];
		buffer_printf(out, "    %s)\n", command->name);
		append_bash_flags(out, command, "switches", VALUE_NONE);
		append_bash_flags(out, command, "switches", VALUE_OPTIONAL);
		append_bash_flags(out, command, "texts", VALUE_TEXT);
		append_bash_flags(out, command, "files", VALUE_FILE);
		append_bash_flags(out, command, "folders", VALUE_FOLDER);
		buffer_printf(out, "        %s;;\n", command->runs_program ? "runs=yes " : "");
	}
	buffer_append_text(out, bash_ending);
}

static void append_zsh_option(struct buffer *out, const struct cli_option *option)
{
	static const struct {
		const char *after_letter, *after_name, *action;
	} forms[] = {
		[VALUE_NONE] = { "", "", "" },
		[VALUE_OPTIONAL] = { "-", "=-", "::value: " },
		[VALUE_TEXT] = { "+", "=", ":value: " },
		[VALUE_FILE] = { "+", "=", ":file:_files" },
		[VALUE_FOLDER] = { "+", "=", ":folder:_directories" },
	};
	enum value_kind kind = value_kind(option);
	buffer_append_text(out, "            '*'");
	if (option->letter)
		buffer_printf(out, "{-%c%s,", option->letter, forms[kind].after_letter);
	buffer_printf(out, "--%s%s%s'[", option->name, forms[kind].after_name,
		      option->letter ? "}" : "");
	append_quoted(out, option->help, "\\[]:");
	buffer_printf(out, "]%s' \\\n", forms[kind].action);
}

void render_zsh_completion(struct buffer *out)
{
	buffer_append_text(out, "#compdef pconv\n\n"
				"if ((CURRENT == 2)); then\n"
				"    local -a subcommands=(\n");
	for (size_t i = 0; cli_commands[i]; i++) {
		buffer_printf(out, "        '%s:", cli_commands[i]->name);
		append_quoted(out, cli_commands[i]->summary, "\\");
		buffer_append_text(out, "'\n");
	}
	buffer_append_text(out, "    )\n"
				"    _describe command subcommands\n"
				"else\n"
				"    shift words\n"
				"    ((CURRENT--))\n"
				"    case $words[1] in\n");
	for (size_t i = 0; cli_commands[i]; i++) {
		const struct cli_option *option;
		buffer_printf(out, "    %s)\n        _arguments -s -S \\\n", cli_commands[i]->name);
		for (size_t j = 0; (option = option_at(cli_commands[i], j)); j++)
			append_zsh_option(out, option);
		buffer_printf(out, "            %s ;;\n",
			      cli_commands[i]->runs_program
				      ? "'(-)1:program:_command_names -e' '*::arguments:_normal'"
				      : "'*:recording:_files'");
	}
	buffer_append_text(out, "    esac\nfi\n");
}

static void append_fish_option(struct buffer *out, const char *command,
			       const struct cli_option *option)
{
	static const char *const values[] = {
		[VALUE_NONE] = "",
		[VALUE_OPTIONAL] = "",
		[VALUE_TEXT] = " -x",
		[VALUE_FILE] = " -r",
		[VALUE_FOLDER] = " -x -a '(__fish_complete_directories)'",
	};
	buffer_printf(out, "complete -c pconv -n '__pconv_takes_flags %s'", command);
	if (option->letter)
		buffer_printf(out, " -s %c", option->letter);
	buffer_printf(out, " -l %s%s -d '", option->name, values[value_kind(option)]);
	append_quoted(out, option->help, "\\");
	buffer_append_text(out, "'\n");
}

void render_fish_completion(struct buffer *out)
{
	buffer_append_text(out, "# Completion of pconv for fish.\n"
				"function __pconv_takes_flags\n"
				"    set -l words (commandline -opc)\n"
				"    test \"$words[2]\" = $argv[1]; and not contains -- -- $words\n"
				"end\n");
	for (size_t i = 0; cli_commands[i]; i++) {
		const struct cli_command *command = cli_commands[i];
		const struct cli_option *option;
		buffer_printf(out, "\ncomplete -c pconv -n __fish_use_subcommand -f -a %s -d '",
			      command->name);
		append_quoted(out, command->summary, "\\");
		buffer_append_text(out, "'\n");
		for (size_t j = 0; (option = option_at(command, j)); j++)
			append_fish_option(out, command->name, option);
	}
}
