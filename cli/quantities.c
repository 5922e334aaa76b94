#include "cli/quantities.h"

#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

bool cli_read_time(const char *text, const char *default_unit, uint64_t *ns)
{
	static const struct {
		const char *suffix;
		double ns;
	} units[] = { { "s", 1e9 },    { "ms", 1e6 },	{ "m", 60e9 },
		      { "min", 60e9 }, { "h", 3600e9 }, { "d", 86400e9 } };

	char *suffix;
	double number = strtod(text, &suffix);
	const char *unit = *suffix ? suffix : default_unit;
	for (size_t i = 0; unit && suffix != text && i < COUNT_OF(units); i++) {
		double value = number * units[i].ns;
		if (!strcmp(unit, units[i].suffix) && value >= 0 && value <= 1e18) {
			*ns = (uint64_t)value;
			return true;
		}
	}
	return false;
}

bool cli_read_size(const char *text, uint64_t unit, uint64_t *bytes)
{
	static const char suffixes[] = "BKMG";
	size_t length = strspn(text, "0123456789");
	const char *rest = text + length;
	const char *suffix = *rest ? strchr(suffixes, toupper((unsigned char)*rest)) : NULL;
	if (suffix) {
		unit = BIT(10 * (suffix - suffixes));
		rest++;
	}
	bool is_spelt_out =
		suffix && unit > 1 && (!strcasecmp(rest, "B") || !strcasecmp(rest, "iB"));
	char digits[32];
	snprintf(digits, sizeof digits, "%.*s", (int)length, text);
	uint64_t count;
	return (!*rest || is_spelt_out) && length < sizeof digits &&
	       text_to_u64(digits, 10, &count) && !__builtin_mul_overflow(count, unit, bytes) &&
	       *bytes;
}
