#include "fuzz/commands.h"

#include "cli/commands.h"
#include "jobs/annotate.h"
#include "jobs/check.h"
#include "jobs/convert.h"
#include "jobs/diff.h"
#include "jobs/firefox.h"
#include "jobs/html.h"
#include "jobs/info.h"
#include "jobs/pack.h"
#include "jobs/pprof.h"
#include "jobs/repair.h"
#include "jobs/report.h"

#include <stdlib.h>

#define JOB(name) \
	static bool name(const struct input_options *input, struct output *out, struct error *err)

JOB(to_folded)
{
	return convert_to_folded(input, (struct folded_options){ 0 }, NULL, out, err);
}

JOB(to_folded_with_base)
{
	const struct folded_options options = {
		.style = { .mark_kernel = true,
			   .mark_jit = true,
			   .mark_inlined = true,
			   .addresses = true,
			   .lines = true },
		.pids = true,
		.tids = true,
		.normalize = true,
	};
	return convert_to_folded(input, options, input->paths[0], out, err);
}

JOB(to_json)
{
	return convert_to_json(input, false, out, err);
}

JOB(to_json_lines)
{
	return convert_to_json(input, true, out, err);
}

JOB(to_pprof)
{
	return convert_to_pprof(input, false, out, err);
}

JOB(to_pprof_with_plain_types)
{
	return convert_to_pprof(input, true, out, err);
}

JOB(to_html)
{
	return convert_to_html(input, &(struct html_options){ 0 }, out, err);
}

JOB(to_html_with_base)
{
	const struct html_options options = { .base = input->paths[0], .normalize = true };
	return convert_to_html(input, &options, out, err);
}

static bool is_refusal(struct output *out, const struct error *err)
{
	if (err->status == STATUS_USAGE)
		buffer_append_text(&out->buffer, err->message);
	return err->status == STATUS_USAGE;
}

/* Most recordings have no waits, and that is no failure of the input. */
static bool as_wall(bool (*job)(const struct input_options *, struct output *, struct error *),
		    struct input_options input, struct output *out, struct error *err)
{
	input.filter.event = "wall";
	return job(&input, out, err) || is_refusal(out, err);
}

JOB(to_html_of_wall)
{
	return as_wall(to_html, *input, out, err);
}

/* The input's times may be anything. Most recordings have no clock, and that is no failure. */
JOB(to_html_since)
{
	struct input_options ranged = *input;
	const char *const twice[] = { input->paths[0], input->paths[0] };
	ranged.paths = twice;
	ranged.path_count = COUNT_OF(twice);
	return typed_time_parse("01:46Z", &ranged.filter.days.since, err) &&
	       (to_html(&ranged, out, err) || is_refusal(out, err));
}

JOB(to_firefox)
{
	return convert_to_firefox(input, false, out, err);
}

JOB(to_firefox_gzipped)
{
	return convert_to_firefox(input, true, out, err);
}

JOB(to_firefox_of_wall)
{
	return as_wall(to_firefox, *input, out, err);
}

JOB(info_as_text)
{
	return info_write(input, INFO_TEXT, out, err);
}

JOB(info_of_wall)
{
	return as_wall(info_as_text, *input, out, err);
}

JOB(info_as_json)
{
	return info_write(input, INFO_JSON, out, err);
}

JOB(report)
{
	const struct report_options options = { .has_overview = true, .style = { 60, true } };
	return report_write(input, &options, &out->buffer, err);
}

JOB(report_of_wall)
{
	return as_wall(report, *input, out, err);
}

JOB(report_by_line)
{
	const struct report_options options = { .by = RANK_BY_LINE, .as_json = true };
	return report_write(input, &options, &out->buffer, err);
}

/* Every step of shaping but the patterns, whose matching is the C library's. */
JOB(report_shaped_tree)
{
	struct input_options shaped = *input;
	shaped.shape = (struct shape_options){ .collapses_recursion = true,
					       .shortens_names = true,
					       .least_share = WHOLE_SHARE / 10 };
	const struct report_options options = { REPORT_TREE, .style = { 60 } };
	return report_write(&shaped, &options, &out->buffer, err);
}

/* The prefixes keep an input from reading files of its choice. */
static bool annotate_hottest(struct input_options input, bool as_json, struct output *out,
			     struct error *err)
{
	const struct source_prefix prefixes[] = { { "/", "/nonexistent" },
						  { ".", "/nonexistent" } };
	input.sources = (struct source_search){ prefixes, COUNT_OF(prefixes), input.symbols.symfs };
	const struct annotate_options options = { .as_json = as_json, .layout.style.width = 80 };
	return annotate(&input, &options, &out->buffer, err);
}

JOB(annotate_as_text)
{
	return annotate_hottest(*input, false, out, err);
}

JOB(annotate_as_json)
{
	return annotate_hottest(*input, true, out, err);
}

/* Many recordings can't be compared, and that is no failure of the input. */
static bool diff_with_itself(const struct input_options *input, enum diff_form form,
			     struct output *out, struct error *err)
{
	const struct diff_options options = { input->paths, 1, .gate = { true }, .form = form,
					      .style.width = 80 };
	bool has_regressed;
	if (diff_write(input, &options, &out->buffer, &has_regressed, err)) {
		if (has_regressed)
			abort();
		return true;
	}
	if (err->status != STATUS_UNSUPPORTED)
		return false;
	buffer_append_text(&out->buffer, err->message);
	return true;
}

/* This gets past the limit on unnamed code. */
static bool diff_of_named(struct input_options input, enum diff_form form, struct output *out,
			  struct error *err)
{
	input.shape = (struct shape_options){ 0 };
	bool ok = shape_add_pattern(&input.shape, PATTERN_HIDE, "^\\[", err) &&
		  diff_with_itself(&input, form, out, err);
	shape_options_free(&input.shape);
	return ok;
}

JOB(diff_as_text)
{
	return diff_of_named(*input, DIFF_TEXT, out, err);
}

JOB(diff_as_markdown)
{
	return diff_of_named(*input, DIFF_MARKDOWN, out, err);
}

JOB(diff_as_json)
{
	return diff_with_itself(input, DIFF_JSON, out, err);
}

/* Like the command, it fails with the first fault unless it is to salvage. */
JOB(check)
{
	struct check_report report = { 0 };
	bool ok = check_recording(input_reader_options(input, 0), &report, err);
	check_report_text(&report, "input", &out->buffer);
	check_report_json(&report, "input", &out->buffer);
	if (ok && report.error_count && !(input->salvage && report.first_error.salvageable)) {
		*err = report.first_error;
		ok = false;
	}
	check_report_free(&report);
	return ok;
}

JOB(repair)
{
	struct repair_summary summary;
	return repair_recording(input_reader_options(input, 0), out, &summary, err);
}

JOB(pack)
{
	struct pack_summary summary;
	return pack_recording(input, out, &summary, err);
}

#define FORMS(command, ...) \
	static const struct command_form forms_of_##command[] = { __VA_ARGS__, { 0 } }
#define READS_NO_RECORDING(command) static const struct command_form forms_of_##command[1]

READS_NO_RECORDING(record);
READS_NO_RECORDING(stat);
READS_NO_RECORDING(list);
FORMS(report, { "report", report }, { "report -e wall", report_of_wall },
      { "report --by line --json", report_by_line },
      { "report --tree --min-share", report_shaped_tree });
FORMS(annotate, { "annotate", annotate_as_text }, { "annotate --json", annotate_as_json });
FORMS(diff, { "diff --hide", diff_as_text, true },
      { "diff --hide --markdown", diff_as_markdown, true }, { "diff --json", diff_as_json, true });
FORMS(to_folded, { "to-folded", to_folded }, { "to-folded --base", to_folded_with_base, true });
FORMS(to_json, { "to-json", to_json }, { "to-json --lines", to_json_lines },
      { "to-json --records", convert_to_records });
FORMS(to_pprof, { "to-pprof", to_pprof }, { "to-pprof --plain-types", to_pprof_with_plain_types });
FORMS(to_html, { "to-html", to_html }, { "to-html --base", to_html_with_base, true },
      { "to-html -e wall", to_html_of_wall }, { "to-html --since", to_html_since, true });
FORMS(to_firefox, { "to-firefox", to_firefox }, { "to-firefox -o FILE.gz", to_firefox_gzipped },
      { "to-firefox -e wall", to_firefox_of_wall });
FORMS(info, { "info", info_as_text }, { "info --json", info_as_json },
      { "info -e wall", info_of_wall });
FORMS(check, { "check", check });
FORMS(repair, { "repair", repair });
FORMS(pack, { "pack", pack });

const struct command_form *command_form_at(size_t index)
{
	static const struct command_form *const commands[] = {
#define X(command) forms_of_##command,
		CLI_COMMANDS(X)
#undef X
	};
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		for (const struct command_form *form = commands[i]; form->name; form++)
			if (!index--)
				return form;
	return NULL;
}

const struct command_form *command_form_named(const char *name)
{
	const struct command_form *form;
	for (size_t i = 0; (form = command_form_at(i)); i++)
		if (!strcmp(form->name, name))
			return form;
	abort();
}
