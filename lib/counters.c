#include "capture/counting/counter.h"
#include "lib/boundary.h"

struct pconv_counters {
	struct counters *counters;
	/* Three arrays, each with an entry for every event. */
	struct counter_value *values;
	struct pconv_count *counts;
	const struct pconv_count **pointers;
};

static bool open_counters(struct pconv_counters *self, const char *events,
			  const struct pconv_counters_options *given, struct error *err)
{
	struct pconv_counters_options options;
	if (!boundary_need(events, "events", err) ||
	    !boundary_load_options(&options, sizeof options, given, PCONV_COUNTERS_INHERIT, err))
		return false;
	struct boundary_notifier notices;
	struct counter_options counting = {
		.notifier = boundary_notifier(&notices, options.notice, options.notice_context),
		.inherit = options.flags & PCONV_COUNTERS_INHERIT,
	};
	if (!(self->counters = counters_open(events, &counting, err)))
		return false;
	size_t count = counters_size(self->counters);
	self->values = calloc(count, sizeof *self->values);
	self->counts = calloc(count, sizeof *self->counts);
	self->pointers = calloc(count, sizeof *self->pointers);
	return (self->values && self->counts && self->pointers) || FAIL_MEMORY(err);
}

enum pconv_status pconv_counters_open(const char *events,
				      const struct pconv_counters_options *options,
				      struct pconv_counters **counters, struct pconv_error *error)
{
	struct error err;
	*counters = calloc(1, sizeof **counters);
	bool ok = *counters ? open_counters(*counters, events, options, &err) : FAIL_MEMORY(&err);
	if (!ok)
		pconv_counters_close(counters);
	return boundary_status(ok, &err, error);
}

enum pconv_status pconv_counters_start(struct pconv_counters *counters, struct pconv_error *error)
{
	struct error err;
	return boundary_status(counters_start(counters->counters, &err), &err, error);
}

enum pconv_status pconv_counters_stop(struct pconv_counters *counters, struct pconv_error *error)
{
	struct error err;
	return boundary_status(counters_stop(counters->counters, &err), &err, error);
}

enum pconv_status pconv_counters_reset(struct pconv_counters *counters, struct pconv_error *error)
{
	struct error err;
	return boundary_status(counters_reset(counters->counters, &err), &err, error);
}

static struct pconv_count show_value(const struct counter_value *value)
{
	static const enum pconv_count_state states[] = {
		[COUNTER_COMPLETE] = PCONV_COUNT_COMPLETE,
		[COUNTER_MULTIPLEXED] = PCONV_COUNT_MULTIPLEXED,
		[COUNTER_NOT_COUNTED] = PCONV_COUNT_NOT_COUNTED,
		[COUNTER_INVALID] = PCONV_COUNT_INVALID,
		[COUNTER_UNKNOWN] = PCONV_COUNT_UNKNOWN,
		[COUNTER_NOT_SUPPORTED] = PCONV_COUNT_NOT_COUNTED,
	};
	return (struct pconv_count){ .event = value->name,
				     .value = value->total.count,
				     .raw_value = value->total.raw.value,
				     .enabled_ns = value->total.raw.enabled_ns,
				     .running_ns = value->total.raw.running_ns,
				     .scale = value->scale,
				     .unit = value->unit,
				     .state = states[value->total.state] };
}

enum pconv_status pconv_counters_read(struct pconv_counters *counters,
				      const struct pconv_count *const **counts, size_t *count,
				      struct pconv_error *error)
{
	struct error err;
	bool ok = counters_read(counters->counters, counters->values, &err);
	*counts = counters->pointers;
	*count = ok ? counters_size(counters->counters) : 0;
	for (size_t i = 0; i < *count; i++) {
		counters->counts[i] = show_value(&counters->values[i]);
		counters->pointers[i] = &counters->counts[i];
	}
	return boundary_status(ok, &err, error);
}

void pconv_counters_close(struct pconv_counters **counters)
{
	struct pconv_counters *self = *counters;
	if (!self)
		return;
	counters_close(&self->counters);
	free(self->values);
	free(self->counts);
	free(self->pointers);
	free(self);
	*counters = NULL;
}
