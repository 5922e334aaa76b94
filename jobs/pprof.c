#include "jobs/pprof.h"

#include "convert/pprof.h"
#include "jobs/summarize.h"

bool convert_to_pprof(const struct input_options *input, bool plain_types, struct output *out,
		      struct error *err)
{
	for (size_t i = 0; i < input->label_count; i++) {
		const struct label *label = &input->labels[i];
		if (pprof_label_is_reserved(label->key))
			return FAIL(err, STATUS_USAGE, "samples have a label named '%s' already",
				    label->key);
		if (!label->value[0])
			return FAIL(err, STATUS_USAGE, "pprof can't hold the empty label '%s'",
				    label->key);
	}

	struct input_options with_lines = *input;
	with_lines.symbols.lines = input->symbols.inlines;
	struct summary_detail detail = { .pids = true, .tids = true, .addresses = true };
	struct summary summary = { 0 };
	struct pprof_options options = { input->labels, input->label_count, plain_types };
	bool ok = summarize(&with_lines, detail, &summary, err) &&
		  summarize_shape(input, (struct summary *[]){ &summary }, 1, err) &&
		  pprof_write(&summary, &options, out, err);
	summary_free(&summary);
	return ok;
}
