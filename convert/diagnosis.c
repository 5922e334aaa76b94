#include "convert/diagnosis.h"

#include "base/scoped.h"
#include "base/text.h"
#include "convert/cut_advice.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	MOST_LISTED_MODULES = 8,
	/* Less is within the noise of sampling, and in nearly every recording. */
	NOTEWORTHY_PERCENT = 1,
	MOST_UNLISTED_PERCENT = 5,
	FEWEST_NOTEWORTHY_LIVE_CUTS = 10,
	MOST_USUAL_CUT_PERCENT = 10,
	MOST_USUAL_STACKLESS_PERCENT = 10,
};

struct diagnosis {
	const struct notifier *notifier;
	enum diagnosis_depth depth;
	struct buffer text;
	double share; /* of the problem at hand */
};

/* Sends what has been written to `text`. */
static void conclude(struct diagnosis *diagnosis, const char *name, enum notice_level level,
		     const char *remedy)
{
	struct notice notice = { buffer_text(&diagnosis->text), remedy, name, level,
				 .share = diagnosis->share };
	if (!diagnosis->text.failed)
		notify_of(diagnosis->notifier, &notice);
	diagnosis->text.size = 0;
}

static double fraction(uint64_t part, uint64_t whole)
{
	return (double)part / (double)MAX(whole, 1);
}

static bool is_noteworthy(uint64_t part, uint64_t whole)
{
	return 100 * fraction(part, whole) >= NOTEWORTHY_PERCENT;
}

static void append_samples(struct buffer *text, uint64_t part, uint64_t whole)
{
	buffer_printf(text, "%" PRIu64 " of %" PRIu64 " samples (%s)", part, whole,
		      share_of(part, whole).text);
}

static void check_loss(struct diagnosis *diagnosis, const struct loss *loss, uint64_t samples,
		       struct loss_details details)
{
	uint64_t lost = loss_total(loss);
	if (lost || details.may_be_more) {
		buffer_append_text(&diagnosis->text, details.may_be_more ? "at least " : "");
		append_samples(&diagnosis->text, lost, add_saturating(lost, samples));
		buffer_append_text(&diagnosis->text, " were lost while recording");
		conclude(diagnosis, "lost", NOTICE_WARNING,
			 details.remedy ? details.remedy
					: "record with a larger ring (-m) or at a lower rate (-F)");
	}
}

static void check_gaps(struct diagnosis *diagnosis, const struct loss *loss)
{
	if (loss->side_band) {
		buffer_printf(&diagnosis->text,
			      "%" PRIu64
			      " records of mappings and tasks were lost while recording, "
			      "so names may be missing or wrong",
			      loss->side_band);
		conclude(diagnosis, "lost_side_band", NOTICE_WARNING,
			 "record fewer tasks, or raise 'ulimit -l' if it is low");
	}
	if (loss->throttles) {
		buffer_printf(&diagnosis->text,
			      "the kernel throttled sampling %" PRIu64
			      " time%s, which leaves gaps of unknown weight",
			      loss->throttles, loss->throttles == 1 ? "" : "s");
		conclude(diagnosis, "throttled", NOTICE_WARNING,
			 "record at a lower rate (-F) or with a longer period (-c)");
	}
}

static void check_records(struct diagnosis *diagnosis, const struct census *census)
{
	if (census->unknown) {
		buffer_printf(&diagnosis->text, "skipped %" PRIu64 " record%s of unknown type",
			      census->unknown, census->unknown == 1 ? "" : "s");
		conclude(diagnosis, "unknown_records", NOTICE_NOTE,
			 "a newer or foreign tool wrote them; to-json --records shows them");
	}
	if (census_count(census, RECORD_AUXTRACE)) {
		buffer_append_text(&diagnosis->text, "the recording holds ");
		text_append_size(&diagnosis->text, census->trace_bytes);
		buffer_append_text(&diagnosis->text,
				   " of AUX trace (Intel PT, Arm SPE or CoreSight), "
				   "which pconv does not decode");
		conclude(diagnosis, "aux_trace", NOTICE_WARNING,
			 "'perf inject --itrace' turns a trace into samples");
	}
	if (census->unknown_ids) {
		buffer_printf(&diagnosis->text,
			      "skipped %" PRIu64 " counter values whose ids belong to no event",
			      census->unknown_ids);
		conclude(diagnosis, "unknown_ids", NOTICE_WARNING, NULL);
	}
	if (census->timeless_waits) {
		buffer_printf(&diagnosis->text,
			      "%" PRIu64
			      " wait%s no time, as perf adds them up, so --time leaves them out",
			      census->timeless_waits,
			      census->timeless_waits == 1 ? " has" : "s have");
		conclude(diagnosis, "timeless_waits", NOTICE_WARNING,
			 "'pconv record --wall' gives each wait its time");
	}
	if (census->late_side_band) {
		buffer_printf(&diagnosis->text,
			      "%" PRIu64
			      " record%s of mappings and tasks came more than a round late, "
			      "so samples that came before may have missing or wrong names",
			      census->late_side_band, census->late_side_band == 1 ? "" : "s");
		conclude(diagnosis, "late_side_band", NOTICE_WARNING, NULL);
	}
	if (census->late_build_ids) {
		buffer_printf(&diagnosis->text,
			      "%" PRIu64
			      " build id%s came after samples, so names may be from files "
			      "that were not checked",
			      census->late_build_ids, census->late_build_ids == 1 ? "" : "s");
		conclude(diagnosis, "late_build_ids", NOTICE_WARNING,
			 "convert the copy that `pconv repair` makes");
	}
}

/* -p may also be a flag of a recorded command, but then the recording tells of that one's exit. */
static bool leaves_out_running_children(const struct recording *recording,
					const struct census *census)
{
	bool has_pids = false;
	for (size_t i = 0; i < recording->command_line.count; i++) {
		const char *word = recording->command_line.items[i];
		if (!strcmp(word, "--"))
			break;
		if (!strcmp(word, "--children"))
			return false;
		bool has_p = word[0] == '-' && word[1 + strspn(word + 1, "gqz")] == 'p';
		has_pids |= has_p || text_starts_with(word, "--pid");
	}
	return has_pids && !census_count(census, RECORD_EXIT);
}

static bool filters_tracepoints(const struct recording *recording)
{
	const struct event_list *events = &recording->events;
	for (size_t i = 0; i < events->all.count; i++) {
		const struct attr *attr = &events->all.items[i]->attr;
		bool is_dummy = attr->type == EVENT_SOFTWARE && attr->config == SOFTWARE_DUMMY;
		if (attr->type != EVENT_TRACEPOINT && !is_dummy)
			return false;
	}
	for (size_t i = 0; i < recording->command_line.count; i++) {
		const char *word = recording->command_line.items[i];
		if (!strcmp(word, "--"))
			break;
		if (!strcmp(word, "--filter") || text_starts_with(word, "--filter="))
			return true;
	}
	return false;
}

/* The kernel removes a user's events when it starts a program that is kept from that user. */
static bool was_never_enabled(const struct recording *recording, const struct census *census)
{
	const uint64_t wanted = ATTR_ENABLE_ON_EXEC | ATTR_MMAP;
	bool awaits_exec = false;
	for (size_t i = 0; i < recording->events.all.count; i++)
		awaits_exec |= (recording->events.all.items[i]->attr.flags & wanted) == wanted;
	return awaits_exec && !census_count(census, RECORD_MMAP2) &&
	       !census_count(census, RECORD_MMAP);
}

static void explain_emptiness(struct diagnosis *diagnosis, const struct recording *recording,
			      const struct census *census)
{
	const char *cause, *remedy;
	if (census->samples) {
		cause = "no samples are left by the choice of event and the filters";
		remedy = "'pconv info' shows what the recording holds";
	} else if (census_count(census, RECORD_STAT)) {
		cause = "no samples: this is a file of counts, from 'perf stat record'";
		remedy = "'pconv info' shows the counts";
	} else if (census_count(census, RECORD_AUXTRACE)) {
		cause = "no samples: the recording holds only a trace";
		remedy = NULL;
	} else if (was_never_enabled(recording, census)) {
		cause = "no samples: nothing at all was recorded of the command, as happens when "
			"it is set-user-ID or the user may not read it";
		remedy = "in those cases, record as root";
	} else if (leaves_out_running_children(recording, census)) {
		cause = "no samples: the processes of -p may have been idle, and children that "
			"already ran were not sampled";
		remedy = "if those do the work, use 'pconv record --children'; else record for "
			 "longer";
	} else if (filters_tracepoints(recording)) {
		cause = "no samples: the event never happened, or no hit matched --filter";
		remedy = "record without the filter to tell which";
	} else {
		cause = "no samples: the program may have been too short or idle, or the event "
			"never happened";
		remedy = "record for longer, or at a higher rate (-F)";
	}
	buffer_append_text(&diagnosis->text, cause);
	conclude(diagnosis, "no_samples", NOTICE_WARNING, remedy);
}

/* One wait can outweigh many samples, so `has_waits` adds the share of the weight. */
static void check_cuts(struct diagnosis *diagnosis, uint64_t cut, uint64_t samples, bool has_waits,
		       const struct cut_report *report)
{
	if (!cut)
		return;
	SCOPED(buffer) struct buffer advice = { 0 };
	cut_advice_append(&advice, report);
	append_samples(&diagnosis->text, cut, samples);
	buffer_append_text(&diagnosis->text, " have a cut stack, marked [truncated]");
	if (has_waits)
		buffer_printf(&diagnosis->text, "; they hold %.1f%% of the time",
			      100 * diagnosis->share);
	conclude(diagnosis, "cut", NOTICE_WARNING, report->count ? buffer_text(&advice) : NULL);
	diagnosis->text.failed |= advice.failed;
}

static void check_callers(struct diagnosis *diagnosis, const struct quality *quality)
{
	if (quality->without_chain == quality->samples) {
		buffer_append_text(&diagnosis->text, "the samples hold no callers");
		conclude(diagnosis, "no_stacks", NOTICE_NOTE,
			 "record with 'pconv record', or with perf's -g or --call-graph dwarf");
	}
	/* A few such addresses are in every frame-pointer recording, past the outermost frame. */
	if (quality->unmapped > quality->samples / 100) {
		append_samples(&diagnosis->text, quality->unmapped, quality->samples);
		buffer_append_text(&diagnosis->text,
				   " hold an address where no code was mapped, shown as [unknown]");
		conclude(diagnosis, "unmapped", NOTICE_NOTE,
			 "code without frame pointers does that: record with --call-graph auto or "
			 "dwarf");
	}
}

/* perf takes -C also as the end of a run of flags, as in -aC0. */
static bool records_some_cpus(const struct recording *recording)
{
	for (size_t i = 0; i < recording->command_line.count; i++) {
		const char *word = recording->command_line.items[i];
		if (!strcmp(word, "--"))
			break;
		if (text_starts_with(word, "--cpu") ||
		    (word[0] == '-' && word[1 + strspn(word + 1, "agqz")] == 'C'))
			return true;
	}
	return false;
}

static void check_waits(struct diagnosis *diagnosis, const struct recording *recording,
			const struct quality *quality)
{
	const struct event *const *by_role = recording->events.first_of_role;
	struct buffer *text = &diagnosis->text;
	if (100 * fraction(quality->stackless_time, quality->time_with_waits) >=
	    MOST_USUAL_STACKLESS_PERCENT) {
		buffer_printf(text, "%s of the time has no stack, and is shown as [no stack]",
			      share_of(quality->stackless_time, quality->time_with_waits).text);
		bool is_users = by_role[ROLE_CLOCK] &&
				by_role[ROLE_CLOCK]->attr.flags & ATTR_EXCLUDE_KERNEL;
		conclude(
			diagnosis, "stackless", NOTICE_NOTE,
			by_role[ROLE_UNSAMPLED] && is_users
				? "time in the kernel, preemptions and short waits get theirs when "
				  "recorded with kernel mode, as root or with CAP_PERFMON"
			: by_role[ROLE_WAITS] || by_role[ROLE_SWITCHES]
				? NULL
				: "'pconv record --wall' gives waits their stacks");
	}
	if (100 * fraction(quality->unknown_time, quality->time_with_waits) >= 1) {
		buffer_printf(text,
			      "for %s of the threads' time (%s) no record tells whether they ran "
			      "or waited; it is shown as [unknown state]",
			      duration_of(quality->unknown_time).text,
			      share_of(quality->unknown_time, quality->time_with_waits).text);
		conclude(diagnosis, "unknown_state", NOTICE_WARNING, NULL);
	}
	if (by_role[ROLE_WAITS])
		return;
	if (records_some_cpus(recording)) {
		buffer_append_text(text,
				   "the recording seems to be of only some CPUs (-C), so time "
				   "on the others counts as waiting");
		conclude(diagnosis, "some_cpus", NOTICE_WARNING, "record on all CPUs");
	}
	if (quality->has_unmarked_waits) {
		buffer_append_text(text, "the recording does not tell why threads waited, so its "
					 "waits have no mark that tells them from running time");
		conclude(diagnosis, "unmarked_waits", NOTICE_NOTE, NULL);
	}
}

static bool same_text(const char *a, const char *b)
{
	return a && b && !strcmp(a, b);
}

/* A wrong or doubtful file may spoil other recordings too, however little of it ran in this one. */
static bool is_listed(const struct diagnosis *diagnosis, const struct quality *quality,
		      const struct troubled_module *module)
{
	return diagnosis->depth == DIAGNOSE_ALL ||
	       is_noteworthy(module->self_weight, quality->weight) ||
	       notice_is(&module->problem, PROBLEM_UNVERIFIED) ||
	       notice_is(&module->problem, PROBLEM_MISMATCHED);
}

struct module_list {
	const struct troubled_module *first[MOST_LISTED_MODULES];
	size_t count;
	uint64_t self_weight;
};

static struct module_list list_modules(const struct diagnosis *diagnosis,
				       const struct quality *quality)
{
	/* Small modules are listed too, the largest first, while the rest add up to much. */
	uint64_t rest = 0;
	for (size_t i = 0; i < quality->modules.count; i++)
		rest += quality->modules.items[i].self_weight;
	struct module_list list = { 0 };
	for (size_t i = 0; i < quality->modules.count; i++) {
		const struct troubled_module *module = &quality->modules.items[i];
		if (!is_listed(diagnosis, quality, module) &&
		    100 * fraction(rest, quality->weight) < MOST_UNLISTED_PERCENT)
			continue;
		if (list.count < MOST_LISTED_MODULES)
			list.first[list.count] = module;
		list.count++;
		list.self_weight += module->self_weight;
		rest -= module->self_weight;
	}
	return list;
}

static void check_names(struct diagnosis *diagnosis, const struct module_list *list,
			uint64_t weight)
{
	struct buffer *text = &diagnosis->text;
	size_t count = list->count, listed = MIN(count, MOST_LISTED_MODULES);
	if (!count)
		return;
	buffer_printf(text,
		      "symbols are missing or unverified in %zu module%s (share of self weight):",
		      count, count == 1 ? "" : "s");
	for (size_t i = 0; i < listed; i++) {
		const struct troubled_module *module = list->first[i];
		buffer_printf(text, "\n%s ",
			      module->self_weight ? share_of(module->self_weight, weight).text
						  : "0.0% (only callers)");
		text_append_printable(text, module->path, strnlen(module->path, 256));
		buffer_append_text(text, ": ");
		text_append_printable(text, module->problem.text,
				      strnlen(module->problem.text, 512));
		const char *remedy = module->problem.remedy;
		if (remedy &&
		    !(i + 1 < listed && same_text(remedy, list->first[i + 1]->problem.remedy))) {
			buffer_append_text(text, "\n  to fix: ");
			text_append_printable(text, remedy, strlen(remedy));
		}
	}
	if (count > listed)
		buffer_printf(text, "\nand %zu more; 'pconv info --json' lists them all",
			      count - listed);
	conclude(diagnosis, "unnamed", NOTICE_WARNING, NULL);
}

static bool cuts_matter(const struct quality *quality)
{
	enum cut commonest = quality->cut_report.causes[0].cut;
	bool by_recorder = !quality->cut_report.has_copies && commonest != CUT_DEPTH_LIMIT &&
			   commonest != CUT_BRANCH_RECORDS && commonest != CUT_DEFERRED;
	/* The recorder always cuts a few: no stack is copied while its process starts or ends. */
	bool are_usual =
		by_recorder && quality->cut < FEWEST_NOTEWORTHY_LIVE_CUTS &&
		100 * fraction(quality->cut_weight, quality->weight) < MOST_USUAL_CUT_PERCENT;
	return !are_usual && (is_noteworthy(quality->cut_weight, quality->weight) ||
			      is_noteworthy(quality->cut, quality->samples));
}

/* The problems whose size is known. */
static void check_largest_first(struct diagnosis *diagnosis, const struct census *census,
				const struct quality *quality)
{
	enum {
		LOST,
		CUT,
		UNNAMED,
		KINDS
	};
	struct module_list modules = list_modules(diagnosis, quality);
	uint64_t lost = loss_total(&census->loss);
	double shares[KINDS] = { fraction(lost, add_saturating(lost, census->samples)),
				 fraction(quality->cut_weight, quality->weight),
				 fraction(modules.self_weight, quality->weight) };
	for (int turn = 0; turn < KINDS; turn++) {
		int largest = 0;
		for (int kind = 1; kind < KINDS; kind++)
			largest = shares[kind] > shares[largest] ? kind : largest;
		diagnosis->share = shares[largest];
		shares[largest] = -1;
		if (largest == LOST)
			check_loss(diagnosis, &census->loss, census->samples,
				   (struct loss_details){ 0 });
		else if (largest == UNNAMED)
			check_names(diagnosis, &modules, quality->weight);
		else if (diagnosis->depth == DIAGNOSE_ALL || cuts_matter(quality))
			check_cuts(diagnosis, quality->cut, quality->samples,
				   quality->time_with_waits == quality->weight,
				   &quality->cut_report);
	}
	diagnosis->share = 0;
}

bool diagnose(const struct recording *recording, const struct census *census,
	      const struct quality *quality, enum diagnosis_depth depth,
	      const struct notifier *notifier, struct error *err)
{
	struct diagnosis diagnosis = { notifier, depth };
	check_largest_first(&diagnosis, census, quality ? quality : &(struct quality){ 0 });
	check_gaps(&diagnosis, &census->loss);
	check_records(&diagnosis, census);
	if (quality && quality->time_with_waits)
		check_waits(&diagnosis, recording, quality);
	if (quality && quality->samples)
		check_callers(&diagnosis, quality);
	else if (quality)
		explain_emptiness(&diagnosis, recording, census);
	bool failed = diagnosis.text.failed;
	buffer_free(&diagnosis.text);
	return !failed || FAIL_MEMORY(err);
}

void diagnose_loss(const struct loss *loss, uint64_t samples, struct loss_details details,
		   const struct notifier *notifier)
{
	struct diagnosis diagnosis = { notifier };
	check_loss(&diagnosis, loss, samples, details);
	check_gaps(&diagnosis, loss);
	buffer_free(&diagnosis.text);
}

bool live_cuts_are_noteworthy(uint64_t cut, uint64_t samples)
{
	return cut >= FEWEST_NOTEWORTHY_LIVE_CUTS && is_noteworthy(cut, samples);
}

void diagnose_live_cuts(uint64_t cut, uint64_t samples, const struct cut_report *report,
			const struct notifier *notifier)
{
	struct diagnosis diagnosis = { notifier };
	check_cuts(&diagnosis, cut, samples, false, report);
	buffer_free(&diagnosis.text);
}
