/* terminal: runs a job whose output a person reads: fitted, and on a terminal coloured and paged.
 */
#pragma once

#include "base/output.h"
#include "cli/command.h"
#include "convert/text_table.h"

/* The width is $COLUMNS, or else that of the terminal, or else 120. `path` is that of -o, or NULL.
 */
struct text_style cli_text_style(const char *path);

typedef bool cli_text_job(void *context, struct buffer *text, struct error *err);

/* As cli_run_job(). Text that is longer than the terminal goes through $PAGER. */
int cli_run_paged(const char *path, cli_text_job *job, void *context);
