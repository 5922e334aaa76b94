/* generate: the manual pages and shell completions, rendered from the command tables. */
#pragma once

#include "base/buffer.h"
#include "cli/commands.h"

/* A command's flags by position, ending with --help; NULL after that. */
const struct cli_option *option_at(const struct cli_command *command, size_t index);

void render_overview_page(struct buffer *out);
void render_command_page(struct buffer *out, const struct cli_command *command);

void render_bash_completion(struct buffer *out);
void render_zsh_completion(struct buffer *out);
void render_fish_completion(struct buffer *out);
