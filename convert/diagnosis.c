#include "convert/diagnosis.h"

#include "base/scoped.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	MOST_LISTED_MODULES = 8,
};

struct diagnosis {
	struct notifier sink;
	struct buffer text;
};

/* Sends what has been written to `text`. */
static void conclude(struct diagnosis *diagnosis, const char *name, enum notice_level level,
		     const char *remedy)
{
	struct notice notice = { buffer_text(&diagnosis->text), remedy, name, level };
	if (!diagnosis->text.failed)
		notify_of(&diagnosis->sink, &notice);
	diagnosis->text.size = 0;
}

struct share share_of(uint64_t part, uint64_t whole)
{
	struct share share = { "<0.1%" };
	double percent = 100.0 * (double)part / (double)MAX(whole, 1);
	if (!part || percent >= 0.05)
		snprintf(share.text, sizeof share.text, "%.1f%%", percent);
	return share;
}

static void append_samples(struct buffer *text, uint64_t part, uint64_t whole)
{
	buffer_printf(text, "%" PRIu64 " of %" PRIu64 " samples (%s)", part, whole,
		      share_of(part, whole).text);
}

static void check_loss(struct diagnosis *diagnosis, const struct loss *loss, uint64_t samples)
{
	uint64_t lost = loss_total(loss);
	if (lost) {
		append_samples(&diagnosis->text, lost, add_saturating(lost, samples));
		buffer_append_text(&diagnosis->text, " were lost while recording");
		conclude(diagnosis, "lost", NOTICE_WARNING,
			 "record with a larger ring (-m) or at a lower rate (-F)");
	}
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

static void check_records(struct diagnosis *diagnosis, const struct pass *pass)
{
	const struct census *census = &pass->census;
	uint64_t unknown_ids = profile_facts(pass->profile)->unknown_ids;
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
	if (unknown_ids) {
		buffer_printf(&diagnosis->text,
			      "skipped %" PRIu64 " counter values whose ids belong to no event",
			      unknown_ids);
		conclude(diagnosis, "unknown_ids", NOTICE_WARNING, NULL);
	}
}

static void explain_emptiness(struct diagnosis *diagnosis, const struct pass *pass)
{
	const char *cause, *remedy;
	if (profile_facts(pass->profile)->sample_records) {
		cause = "no samples are left by the choice of event and the filters";
		remedy = "'pconv info' shows what the recording holds";
	} else if (census_count(&pass->census, RECORD_STAT)) {
		cause = "no samples: this is a file of counts, from 'perf stat record'";
		remedy = "'pconv info' shows the counts";
	} else if (census_count(&pass->census, RECORD_AUXTRACE)) {
		cause = "no samples: the recording holds only a trace";
		remedy = NULL;
	} else {
		cause = "no samples: the program may have been too short or idle, or the event "
			"never happened";
		remedy = "record for longer, or at a higher rate (-F)";
	}
	buffer_append_text(&diagnosis->text, cause);
	conclude(diagnosis, "no_samples", NOTICE_WARNING, remedy);
}

static void check_stacks(struct diagnosis *diagnosis, const struct profile_facts *facts)
{
	const struct quality *quality = &facts->quality;
	if (facts->without_chain == facts->kept_samples) {
		buffer_append_text(&diagnosis->text, "the samples hold no callers");
		conclude(diagnosis, "no_stacks", NOTICE_NOTE,
			 "record with 'pconv record', or with perf's -g or --call-graph dwarf");
	}
	if (quality->cut) {
		append_samples(&diagnosis->text, quality->cut, quality->samples);
		buffer_append_text(&diagnosis->text, " have a cut stack, marked [truncated]");
		conclude(diagnosis, "cut", NOTICE_WARNING,
			 facts->cut_advice
				 ? facts->cut_advice
				 : "record with --call-graph auto and a larger stack copy");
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

static bool same_text(const char *a, const char *b)
{
	return a && b && !strcmp(a, b);
}

static void check_names(struct diagnosis *diagnosis, const struct quality *quality)
{
	struct buffer *text = &diagnosis->text;
	size_t count = quality->modules.count, listed = MIN(count, MOST_LISTED_MODULES);
	if (!count)
		return;
	buffer_printf(text, "symbols are missing or unverified in %zu module%s (share of samples):",
		      count, count == 1 ? "" : "s");
	for (size_t i = 0; i < listed; i++) {
		const struct troubled_module *module = &quality->modules.items[i];
		buffer_printf(text, "\n%s ", share_of(module->samples, quality->samples).text);
		text_append_printable(text, module->path, strnlen(module->path, 256));
		buffer_append_text(text, ": ");
		text_append_printable(text, module->problem.text,
				      strnlen(module->problem.text, 512));
		const char *remedy = module->problem.remedy;
		if (remedy && !(i + 1 < listed && same_text(remedy, module[1].problem.remedy))) {
			buffer_append_text(text, "\n  to fix: ");
			text_append_printable(text, remedy, strlen(remedy));
		}
	}
	if (count > listed)
		buffer_printf(text, "\nand %zu more; 'pconv info --json' lists them all",
			      count - listed);
	conclude(diagnosis, "unnamed", NOTICE_WARNING, NULL);
}

bool diagnose(const struct pass *pass, struct notifier sink, struct error *err)
{
	const struct profile_facts *facts = profile_facts(pass->profile);
	struct diagnosis diagnosis = { .sink = sink };
	check_loss(&diagnosis, &facts->loss, facts->sample_records);
	check_records(&diagnosis, pass);
	if (facts->kept_samples)
		check_stacks(&diagnosis, facts);
	else
		explain_emptiness(&diagnosis, pass);
	check_names(&diagnosis, &facts->quality);
	bool failed = diagnosis.text.failed;
	buffer_free(&diagnosis.text);
	return !failed || FAIL_MEMORY(err);
}

struct speaker {
	const struct notifier *notifier;
	const char *file; /* or NULL */
};

static void speak(void *context, const struct notice *problem)
{
	const struct speaker *speaker = context;
	notify(speaker->notifier, problem->level, "%s%s%s%s%s", speaker->file ? speaker->file : "",
	       speaker->file ? ": " : "", problem->text, problem->remedy ? "\n" : "",
	       problem->remedy ? problem->remedy : "");
}

bool diagnose_aloud(const struct pass *pass, struct error *err)
{
	bool named = pass->input->path_count > 1 || pass->input->is_one_of_several;
	struct speaker speaker = { pass->input->notifier, named ? pass->name : NULL };
	return diagnose(pass, (struct notifier){ speak, NULL, &speaker }, err);
}

void diagnose_loss_aloud(const struct loss *loss, uint64_t samples, const struct notifier *notifier)
{
	struct diagnosis diagnosis = { .sink = { speak, NULL,
						 &(struct speaker){ notifier, NULL } } };
	check_loss(&diagnosis, loss, samples);
	buffer_free(&diagnosis.text);
}
