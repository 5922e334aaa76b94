#include "convert/amount.h"

#include <inttypes.h>
#include <stdio.h>

struct amount share_of(uint64_t part, uint64_t whole)
{
	struct amount share = { "<0.1%" };
	double percent = 100.0 * (double)part / (double)MAX(whole, 1);
	if (!part || percent >= 0.05)
		snprintf(share.text, sizeof share.text, "%.1f%%", percent);
	return share;
}

struct amount duration_of(uint64_t nanoseconds)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	double amount = (double)nanoseconds;
	size_t unit = 0;
	for (; amount >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
		amount /= 1000;
	struct amount duration;
	int decimals = !unit || amount >= 99.95 ? 0 : amount >= 9.995 ? 1 : 2;
	snprintf(duration.text, sizeof duration.text, "%.*f %s", decimals, amount, units[unit]);
	return duration;
}

struct amount count_of(uint64_t count)
{
	char digits[24];
	struct amount grouped = { "" };
	int left = snprintf(digits, sizeof digits, "%" PRIu64, count);
	for (char *from = digits, *to = grouped.text; left--;) {
		*to++ = *from++;
		if (left && left % 3 == 0)
			*to++ = ',';
	}
	return grouped;
}

struct amount weight_text(const struct summary_event *event, uint64_t weight)
{
	return event->counts_nanoseconds && weight ? duration_of(weight) : count_of(weight);
}
