#include "capture/counting/counter_value.h"

#include "base/wide.h"

#include <inttypes.h>

const char *counter_state_name(enum counter_state state)
{
	static const char *const names[] = {
		[COUNTER_COMPLETE] = "complete",       [COUNTER_MULTIPLEXED] = "multiplexed",
		[COUNTER_NOT_COUNTED] = "not counted", [COUNTER_INVALID] = "invalid",
		[COUNTER_UNKNOWN] = "unknown",	       [COUNTER_NOT_SUPPORTED] = "not supported",
	};
	return names[state];
}

struct counter_total counter_total_of(struct counter_reading reading)
{
	struct counter_total total = { COUNTER_COMPLETE, NULL, reading.value, reading };
	if (reading.running_ns > reading.enabled_ns) {
		total.state = COUNTER_INVALID;
		total.caveat = "the kernel says that it ran for longer than it was enabled";
	} else if (!reading.running_ns && reading.value) {
		counter_total_doubt(&total, "the kernel gives no time for its count");
	} else if (!reading.running_ns) {
		total.state = COUNTER_NOT_COUNTED;
	} else if (reading.running_ns < reading.enabled_ns) {
		total.state = COUNTER_MULTIPLEXED;
		total.count = scale_u64(reading.value, reading.enabled_ns, reading.running_ns);
	}
	return total;
}

void counter_total_doubt(struct counter_total *total, const char *caveat)
{
	if (total->state == COUNTER_INVALID || total->state == COUNTER_UNKNOWN)
		return;
	total->state = COUNTER_UNKNOWN;
	total->caveat = caveat;
}

/* A thread that slept throughout was never enabled. That is no gap in the count. */
static bool is_idle(const struct counter_total *total)
{
	return total->state == COUNTER_NOT_COUNTED && !total->raw.enabled_ns;
}

void counter_total_add(struct counter_total *sum, const struct counter_total *part)
{
	if (is_idle(part))
		return;
	if (is_idle(sum) || part->state == COUNTER_INVALID) {
		sum->state = part->state;
		sum->caveat = part->caveat;
	} else if (part->state == COUNTER_UNKNOWN) {
		counter_total_doubt(sum, part->caveat);
	} else if (counter_has_count(sum->state) != counter_has_count(part->state)) {
		counter_total_doubt(sum,
				    "for some of its CPUs, threads or runs it never got a counter");
	} else if (sum->state == COUNTER_COMPLETE) {
		sum->state = part->state;
	}
	sum->count = add_saturating(sum->count, part->count);
	sum->raw.value = add_saturating(sum->raw.value, part->raw.value);
	sum->raw.enabled_ns = add_saturating(sum->raw.enabled_ns, part->raw.enabled_ns);
	sum->raw.running_ns = add_saturating(sum->raw.running_ns, part->raw.running_ns);
}

bool counter_decode_group(const uint64_t *words, size_t size, struct counter_slot *slots,
			  size_t slot_count, struct error *err)
{
	const size_t head = 3 * sizeof *words, entry = 2 * sizeof *words;
	if (size < head || (size - head) % entry || (size - head) / entry != words[0])
		return FAIL(err, STATUS_SYSTEM,
			    "the kernel gave a counter reading of %zu bytes, "
			    "which does not fit its count of values",
			    size);
	for (const uint64_t *pair = words + 3; pair < words + size / sizeof *words; pair += 2) {
		size_t i = 0;
		while (i < slot_count && slots[i].id != pair[1])
			i++;
		if (i == slot_count || slots[i].filled)
			return FAIL(err, STATUS_SYSTEM,
				    "the kernel gave a counter value with the %s id %" PRIu64,
				    i == slot_count ? "unknown" : "duplicate", pair[1]);
		slots[i].filled = true;
		slots[i].reading = (struct counter_reading){ pair[0], words[1], words[2] };
	}
	return true;
}
