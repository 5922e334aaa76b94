#include "convert/diff_words.h"

#include "base/scoped.h"
#include "base/text.h"
#include "profile/shaper.h"
#include "profile/short_name.h"

#include <math.h>
#include <stdio.h>

enum {
	MOST_LISTED_FILES = 12,
	MOST_LISTED_FUNCTIONS = 3,
	MOST_NAME_COLUMNS = 60,
};

/* Figures. */

static struct amount mean_text(const struct diff *diff, const char *sign, double mean)
{
	const struct summary_event *event = diff_event(diff);
	struct amount text;
	if (mean != floor(mean) && mean < 100 && !event->counts_nanoseconds)
		snprintf(text.text, sizeof text.text, "%s%.1f", sign, fmax(mean, 0.1));
	else
		snprintf(text.text, sizeof text.text, "%s%s", sign,
			 weight_text(event, mean < 0x1p64 ? (uint64_t)round(mean) : UINT64_MAX)
				 .text);
	return text;
}

static struct amount relative_text(const struct change *change, bool is_on_one_side)
{
	struct amount text = { "" };
	double percent = change->before ? 100 * change_size(change) / change->before : 0;
	if (is_on_one_side)
		return change->before ? (struct amount){ "gone" } : (struct amount){ "new" };
	if (percent >= 999.5)
		snprintf(text.text, sizeof text.text, "x%.0f", change->after / change->before);
	else if (percent)
		snprintf(text.text, sizeof text.text, "%+.*f%%", fabs(percent) < 9.95, percent);
	return text;
}

struct diff_figures diff_figures_of(const struct diff *diff, const struct compared *row)
{
	const struct change *change = row ? row->change : &diff->comparison->total;
	double size = change_size(change);
	/* That a side has no sample of a rare function does not mean that it lacks the function. */
	bool is_on_one_side = row && change->is_significant && compared_is_on_one_side(row);
	return (struct diff_figures){ mean_text(diff, "", change->before),
				      mean_text(diff, "", change->after),
				      mean_text(diff,
						size > 0   ? "+"
						: size < 0 ? "-"
							   : "",
						fabs(size)),
				      mean_text(diff, "\xc2\xb1", change->margin),
				      relative_text(change, is_on_one_side) };
}

/* The heading. */

void diff_quote_plainly(struct buffer *out, const char *text)
{
	text_append_printable(out, text, strlen(text));
}

void diff_say_subject(const struct diff *diff, diff_quote *quote, struct buffer *out)
{
	buffer_append_text(out, "Self weight of ");
	quote(out, diff_event(diff)->name);
	buffer_append_text(out, diff_has_only_sampling_error(diff) ? "" : ", mean per run");
	for (size_t i = 0; i < diff->label_count; i++) {
		buffer_append_text(out, i ? ", " : "; ");
		quote(out, diff->labels[i].key);
		buffer_append_text(out, "=");
		quote(out, diff->labels[i].value);
	}
}

static void say_files(const struct diff *diff, enum side side, diff_quote *quote,
		      struct buffer *out)
{
	size_t count = diff_run_count(diff, side);
	const struct run *runs =
		diff->runs->items + (side == SIDE_NEW ? diff_run_count(diff, SIDE_BASE) : 0);
	buffer_printf(out, "%s, %zu run%s: ", side == SIDE_BASE ? "Base" : "New", count,
		      count == 1 ? "" : "s");
	for (size_t i = 0; i < count; i++) {
		buffer_append_text(out, i ? ", " : "");
		if (i == MOST_LISTED_FILES / 2 && count > MOST_LISTED_FILES) {
			buffer_append_text(out, ELLIPSIS ", ");
			i = count - 1;
		}
		quote(out, runs[i].name);
	}
}

void diff_say_base_files(const struct diff *diff, diff_quote *quote, struct buffer *out)
{
	say_files(diff, SIDE_BASE, quote, out);
}

void diff_say_new_files(const struct diff *diff, diff_quote *quote, struct buffer *out)
{
	say_files(diff, SIDE_NEW, quote, out);
}

void diff_say_rest(const struct diff *diff, diff_quote *quote, struct buffer *out)
{
	size_t shown = diff_row_count(diff), count = diff->comparison->rows.count, significant = 0;
	if (shown == count)
		return;
	for (size_t i = shown; i < count; i++)
		significant += diff->comparison->rows.items[i].change->is_significant;
	buffer_printf(out, "%s more function%s, %s significant; ", count_of(count - shown).text,
		      count - shown == 1 ? "" : "s",
		      significant ? count_of(significant).text : "none");
	quote(out, "--limit 0");
	buffer_append_text(out, " shows all.");
}

/* Lists of rows. */

/* `row` is NULL for the total. */
typedef bool row_test(const struct diff *diff, const struct change *change,
		      const struct compared *row);

static void append_function(const char *name, diff_quote *quote, struct buffer *out)
{
	SCOPED(buffer) struct buffer fitted = { 0 };
	name_append_fitted(&fitted, name, MOST_NAME_COLUMNS);
	quote(out, buffer_text(&fitted));
	out->failed |= fitted.failed;
}

/* Appends "LEAD the total, a, b and 2 more", and is true, if any row passes the test. */
static bool list_rows(const struct diff *diff, row_test *test, const char *lead, diff_quote *quote,
		      struct buffer *out)
{
	const struct comparison *comparison = diff->comparison;
	const char *names[MOST_LISTED_FUNCTIONS] = { NULL };
	size_t count = test(diff, &comparison->total, NULL);
	for (size_t i = 0; i < comparison->rows.count; i++) {
		const struct compared *row = &comparison->rows.items[i];
		if (test(diff, row->change, row) && count++ < COUNT_OF(names))
			names[count - 1] = row->name;
	}
	for (size_t i = 0; i < MIN(count, COUNT_OF(names)); i++) {
		buffer_append_text(out, !i ? lead : i + 1 == count ? " and " : ", ");
		if (names[i])
			append_function(names[i], quote, out);
		else
			buffer_append_text(out, "the total");
	}
	if (count > COUNT_OF(names))
		buffer_printf(out, " and %zu more", count - COUNT_OF(names));
	return count;
}

#define ROW_TEST(name, condition)                                              \
	static bool name(const struct diff *diff, const struct change *change, \
			 const struct compared *row)                           \
	{                                                                      \
		(void)diff, (void)change, (void)row;                           \
		return condition;                                              \
	}

ROW_TEST(fails, diff_change_fails(diff, change))
ROW_TEST(is_above, change_is_above(change, &diff->comparison->total, diff->gate.share))
ROW_TEST(has_grown, change->is_significant &&change_size(change) > 0)
ROW_TEST(has_shrunk, change->is_significant &&change_size(change) < 0)
ROW_TEST(doubts_callees, row && row->doubt == DOUBT_CALLEES)
ROW_TEST(doubts_one_side, row && row->doubt == DOUBT_ONE_SIDE)
ROW_TEST(doubts_inlined, row && row->doubt == DOUBT_INLINED)

/* The verdict. */

static void say_changes(const struct diff *diff, diff_quote *quote, struct buffer *out)
{
	bool any_grew = list_rows(diff, has_grown, "Significantly more: ", quote, out);
	bool any_shrank = list_rows(diff, has_shrunk,
				    any_grew ? ". Less: " : "Significantly less: ", quote, out);
	buffer_append_text(out, any_grew || any_shrank ? "." : "No change is significant.");
}

void diff_say_verdict(const struct diff *diff, diff_quote *quote, struct buffer *out)
{
	if (!diff->gate.is_set) {
		say_changes(diff, quote, out);
		return;
	}
	double share = (double)diff->gate.share / (double)WHOLE_SHARE;
	bool has_failed = list_rows(diff, fails, "Failed: ", quote, out);
	buffer_printf(
		out,
		"%s grew significantly and by more than %s, which is %.10g%% of the base's total.",
		has_failed ? "" : "Passed: nothing",
		mean_text(diff, "", share * diff->comparison->total.before).text, 100 * share);
	if (!has_failed &&
	    list_rows(diff, is_above, " Above that, but within the noise: ", quote, out))
		buffer_append_text(out, ". More or longer runs would tell.");
}

/* Caveats. */

static void say_single_runs(const struct diff *diff, diff_quote *quote, struct buffer *out)
{
	(void)quote;
	bool is_base_single = diff_run_count(diff, SIDE_BASE) == 1;
	if (diff_has_only_sampling_error(diff))
		buffer_append_text(out,
				   "With one run a side, the noise is only sampling error. Runs "
				   "often differ by more, so give several of each.");
	else if (is_base_single || diff_run_count(diff, SIDE_NEW) == 1)
		buffer_printf(out,
			      "The %s side has one run, and is taken to vary as the other does.",
			      is_base_single ? "base" : "new");
}

static void say_about(const char *name, const char *text, diff_quote *quote, struct buffer *out)
{
	if (name) {
		quote(out, name);
		buffer_append_text(out, text);
	}
}

static void say_repeated(const struct diff *diff, diff_quote *quote, struct buffer *out)
{
	say_about(diff->repeated_file, " repeats a run of its side. Each run counts once.", quote,
		  out);
}

static void say_shared(const struct diff *diff, diff_quote *quote, struct buffer *out)
{
	say_about(diff->shared_file, " is on both sides, which hides differences.", quote, out);
}

static void say_misplaced(const struct diff *diff, diff_quote *quote, struct buffer *out)
{
	if (!diff->misplaced_file)
		return;
	say_about(diff->misplaced_file,
		  " is on the new side, but is named like the base. A pattern for the base needs "
		  "quotes, as in ",
		  quote, out);
	quote(out, "--base 'old*.data'");
	buffer_append_text(out, ".");
}

static void say_mixed(const struct diff *diff, diff_quote *quote, struct buffer *out)
{
	say_about(diff->mixed_module,
		  " is the base's build in some of the new runs, and another build in others.",
		  quote, out);
}

static void say_lost(const struct diff *diff, diff_quote *quote, struct buffer *out)
{
	const struct run *worst = diff->runs->items;
	for (size_t i = 0; i < diff->runs->count; i++)
		if (run_lost_percent(&diff->runs->items[i]) > run_lost_percent(worst))
			worst = &diff->runs->items[i];
	if (!worst->lost)
		return;
	buffer_printf(out, "Samples were lost, which lowers the weights: at most %s, in ",
		      share_of(worst->lost, add_saturating(worst->lost, worst->samples)).text);
	say_about(worst->name, ".", quote, out);
}

static void say_throttled(const struct diff *diff, diff_quote *quote, struct buffer *out)
{
	(void)quote;
	size_t count = 0;
	for (size_t i = 0; i < diff->runs->count; i++)
		count += diff->runs->items[i].throttles != 0;
	if (count)
		buffer_printf(
			out,
			"The kernel throttled sampling in %zu of the runs, which lowers their "
			"weights.",
			count);
}

static void say_callees(const struct diff *diff, diff_quote *quote, struct buffer *out)
{
	if (list_rows(diff, doubts_callees, "With callees included, ", quote, out))
		buffer_append_text(out, " changed far less. Weight may only have moved, as it does "
					"when a callee is inlined.");
}

static void say_inlined(const struct diff *diff, diff_quote *quote, struct buffer *out)
{
	if (!list_rows(diff, doubts_inlined, "Only one side has the inlined code of ", quote, out))
		return;
	buffer_append_text(out, ". If the other lacks debug information, it has that weight in the "
				"callers; ");
	quote(out, "--no-inline");
	buffer_append_text(out, " treats both alike.");
}

static void say_one_side(const struct diff *diff, diff_quote *quote, struct buffer *out)
{
	if (list_rows(diff, doubts_one_side, "Only one side has ", quote, out))
		buffer_append_text(out,
				   ". Code that was renamed, inlined or stripped of its name has "
				   "its weight in another row.");
}

diff_paragraph *const diff_caveats[] = { say_single_runs, say_misplaced, say_mixed,
					 say_repeated,	  say_shared,	 say_lost,
					 say_throttled,	  say_callees,	 say_inlined,
					 say_one_side,	  NULL };
