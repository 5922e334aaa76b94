#include "capture/sampling/ring_sizes.h"

#include "capture/sampling/ring.h"

enum {
	SIDE_BAND_RING = 256 << 10,
	SWITCHES_RING = 2 << 20,
	/* Any user may lock 516 KB for each CPU, so rings of this size need no `ulimit -l`. */
	ALLOWANCE_RING = 512 << 10,
};

struct ring_sizes ring_sizes_choose(const struct session_options *options,
				    const struct event_plan *plan, size_t cpu_count)
{
	size_t samples = ring_page_size();
	while (samples < options->ring_size && samples <= UINT32_MAX / 2)
		samples *= 2;
	struct event_specs stored = plan->specs;
	stored.count = plan->switch_sampler ? plan->switch_sampler : stored.count;
	if (!options->ring_size)
		samples = sampling_wanted_ring_size(&stored, cpu_count, options->stays_on);
	size_t side_band = options->sampling.switch_events ? SWITCHES_RING : SIDE_BAND_RING;
	return (struct ring_sizes){
		.of[RING_SAMPLES] = samples,
		.of[RING_SWITCH_SAMPLES] = samples,
		.of[RING_SIDE_BAND] = MAX(side_band, ring_page_size()),
		.wanted_for_samples = samples,
	};
}

/* Goes through 512 + 64, 256 + 128, 128 + 64 KB and so on, for samples and side-band. */
bool ring_sizes_shrink(struct ring_sizes *sizes)
{
	size_t *samples = &sizes->of[RING_SAMPLES];
	size_t *side_band = &sizes->of[RING_SIDE_BAND];
	size_t page = ring_page_size();
	if (*samples == page && *side_band == page)
		return false;
	if (*side_band > *samples) {
		*side_band /= 2;
	} else if (*samples == ALLOWANCE_RING && *side_band > MAX(ALLOWANCE_RING / 8, page)) {
		*side_band = MAX(ALLOWANCE_RING / 8, page);
	} else {
		*samples /= 2;
		if (*samples < ALLOWANCE_RING)
			*side_band = MAX(*samples / 2, page);
	}
	sizes->of[RING_SWITCH_SAMPLES] = *samples;
	return true;
}

static size_t watermark_of(enum ring_kind kind, size_t size, const struct session_options *options,
			   const struct event_plan *plan)
{
	if (kind == RING_SIDE_BAND)
		return options->batch_side_band ? size / 4 : 1;
	if (options->wakeup_bytes)
		return MIN(options->wakeup_bytes, size / 4 * 3);
	/* Each wakeup costs CPU time, so wait longer where the other half is room enough. */
	return sampling_ring_is_ample(&plan->specs, size) ? size / 2 : size / 4;
}

bool ring_sizes_fit_attrs(const struct ring_sizes *sizes, const struct session_options *options,
			  struct event_plan *plan, struct error *err)
{
	for (size_t i = 0; i < plan->sampler_count; i++)
		if (!sampling_fit_stack(&options->sampling, &plan->specs.items[i],
					sizes->of[RING_SAMPLES], err))
			return false;
	for (size_t i = 0; i < plan->specs.count; i++) {
		struct perf_event_attr *attr = &plan->specs.items[i].attr;
		enum ring_kind kind = event_plan_ring_of(plan, i);
		attr->watermark = true;
		attr->wakeup_watermark =
			(uint32_t)watermark_of(kind, sizes->of[kind], options, plan);
	}
	return true;
}
