#include "base/time_of_day.h"

#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#define BILLION INT64_C(1000000000)

enum {
	FIRST_YEAR = 1970,
	LAST_YEAR = 2200, /* 63 bits of nanoseconds end in 2262 */
	LAST_DAY = (LAST_YEAR + 1 - FIRST_YEAR) * 365,
	LARGEST_OFFSET_HOURS = 14,
};

/* Instants. */

static int64_t divide_down(int64_t value, int64_t unit)
{
	return value / unit - (value % unit < 0);
}

static struct tm local_parts(int64_t seconds)
{
	struct tm parts = { 0 };
	tzset();
	return localtime_r(&(time_t){ (time_t)seconds }, &parts) ? parts : (struct tm){ 0 };
}

static int32_t offset_at_second(int64_t seconds)
{
	return (int32_t)local_parts(seconds).tm_gmtoff;
}

int32_t local_offset_at(int64_t instant)
{
	return offset_at_second(divide_down(instant, BILLION));
}

static struct time_text format_utc(int64_t seconds, bool has_time)
{
	struct time_text shown = { "" };
	struct tm parts;
	if ((time_t)seconds == seconds && gmtime_r(&(time_t){ (time_t)seconds }, &parts))
		strftime(shown.text, sizeof shown.text, has_time ? "%F %T" : "%F", &parts);
	return shown;
}

static struct time_text offset_text(int32_t offset)
{
	struct time_text shown;
	snprintf(shown.text, sizeof shown.text, "%c%02d:%02d", offset < 0 ? '-' : '+',
		 abs(offset) / 3600, abs(offset) / 60 % 60);
	return shown;
}

struct time_text day_text(int64_t day)
{
	return format_utc(day * SECONDS_PER_DAY, false);
}

struct time_text time_of_day_text(int64_t instant)
{
	int64_t milliseconds = divide_down(instant, 1000000);
	int64_t seconds = divide_down(milliseconds, 1000);
	int32_t offset = offset_at_second(seconds);
	struct time_text shown;
	snprintf(shown.text, sizeof shown.text, "%.24s.%03d %.8s",
		 format_utc(seconds + offset, true).text, (int)(milliseconds - seconds * 1000),
		 offset_text(offset).text);
	return shown;
}

int64_t typed_time_day_of(const struct typed_time *time, int64_t instant)
{
	int32_t offset = time->has_offset ? time->offset : local_offset_at(instant);
	return divide_down(divide_down(instant, BILLION) + offset, SECONDS_PER_DAY);
}

/* The offsets under which the clocks showed a time. The first is usable even if there is none. */
struct readings {
	size_t count;
	int32_t offsets[2];
};

static struct readings find_readings(const struct typed_time *time, int64_t day)
{
	if (time->has_offset)
		return (struct readings){ 1, { time->offset } };
	int64_t shown = day * SECONDS_PER_DAY + time->second;
	int32_t around[] = { offset_at_second(shown - SECONDS_PER_DAY),
			     offset_at_second(shown + SECONDS_PER_DAY) };
	struct readings found = { 0, { around[0] } };
	for (size_t i = 0; i < (around[0] == around[1] ? 1U : 2U); i++) {
		struct tm parts = local_parts(shown - around[i]);
		if (parts.tm_gmtoff == around[i] &&
		    (!time->zone_name[0] ||
		     (parts.tm_zone && !strcasecmp(parts.tm_zone, time->zone_name))))
			found.offsets[found.count++] = around[i];
	}
	return found;
}

int64_t typed_time_on_day(const struct typed_time *time, int64_t day)
{
	day = MAX(MIN(day, LAST_DAY + 366), -366); /* a recording's clock may say anything */
	return (day * SECONDS_PER_DAY + time->second - find_readings(time, day).offsets[0]) *
		       BILLION +
	       time->nanosecond;
}

bool typed_time_instant(const struct typed_time *time, int64_t *instant, struct error *err)
{
	struct readings found = find_readings(time, time->day);
	struct time_text shown = format_utc(time->day * SECONDS_PER_DAY + time->second, true);
	*instant = typed_time_on_day(time, time->day);
	if (found.count == 1 || (!time->has_time && !time->zone_name[0]))
		return true;
	if (found.count) {
		error_set(err, STATUS_USAGE, NO_OFFSET,
			  "%s came twice in local time, because the clocks were set back",
			  shown.text);
		error_hint(err, "add %s for the first, or %s for the second",
			   offset_text(found.offsets[0]).text, offset_text(found.offsets[1]).text);
	} else if (time->zone_name[0]) {
		error_set(err, STATUS_USAGE, NO_OFFSET,
			  "the zone %s is not that of local time on %s", time->zone_name,
			  day_text(time->day).text);
		error_hint(err, "write the zone as its offset, such as +01:00");
	} else {
		error_set(err, STATUS_USAGE, NO_OFFSET,
			  "there was no %s in local time, because the clocks were set forward",
			  shown.text);
		error_hint(err, "give a time before or after the change, or add a zone such as %s",
			   offset_text(found.offsets[0]).text);
	}
	return false;
}

/* Text. Each take_ function moves `at` past what it has understood. */

struct parser {
	const char *at;
	struct typed_time *time;
	struct tm date;
	bool lacks_year;
	int days_ago; /* -1 unless the day is given by a word */
	bool is_impossible;
};

static void skip_spaces(struct parser *p)
{
	p->at += strspn(p->at, " \t\r\n");
}

static bool take_char(struct parser *p, const char *choices)
{
	bool is_there = *p->at && strchr(choices, *p->at);
	p->at += is_there;
	return is_there;
}

static bool take_word(struct parser *p, const char *word)
{
	size_t length = strlen(word);
	bool is_there = !strncasecmp(p->at, word, length) && !isalpha((uint8_t)p->at[length]);
	p->at += is_there ? length : 0;
	return is_there;
}

/* -1 unless there are `least` digits. */
static int take_number(struct parser *p, int least, int most)
{
	int value = 0, count = 0;
	for (; count < most && isdigit((uint8_t)p->at[count]); count++)
		value = value * 10 + (p->at[count] - '0');
	p->at += count < least ? 0 : count;
	return count < least ? -1 : value;
}

static bool take_format(struct parser *p, const char *format, struct tm *parts)
{
	struct tm found = { 0 };
	const char *end = strptime(p->at, format, &found);
	if (!end || (isalpha((uint8_t)end[-1]) && isalpha((uint8_t)*end)) || isdigit((uint8_t)*end))
		return false;
	*parts = found;
	p->at = end;
	return true;
}

/* Not by strptime(), for which month 13 is no date at all. */
static bool take_numeric_date(struct parser *p)
{
	struct parser rest = *p;
	rest.date.tm_year = take_number(&rest, 4, 4) - 1900;
	if (rest.at == p->at || !take_char(&rest, "-/") ||
	    (rest.date.tm_mon = take_number(&rest, 1, 2) - 1) < -1 || !take_char(&rest, "-/") ||
	    (rest.date.tm_mday = take_number(&rest, 1, 2)) < 0 || isdigit((uint8_t)*rest.at))
		return false;
	*p = rest;
	return true;
}

static bool take_date(struct parser *p)
{
	p->days_ago = take_word(p, "today") ? 0 : take_word(p, "yesterday") ? 1 : -1;
	if (p->days_ago >= 0)
		return true;
	const char *start = p->at;
	if (take_format(p, "%a", &(struct tm){ 0 }))
		p->at += strspn(p->at, ", ");
	if (take_numeric_date(p) || take_format(p, "%d %b %Y", &p->date) ||
	    take_format(p, "%d/%b/%Y", &p->date) || take_format(p, "%b %d, %Y", &p->date) ||
	    (p->lacks_year = take_format(p, "%b %d", &p->date)))
		return true;
	p->at = start;
	return false;
}

static void take_fraction(struct parser *p)
{
	if (!*p->at || !isdigit((uint8_t)p->at[1]) || !take_char(p, ".,"))
		return;
	for (uint32_t unit = BILLION / 10; isdigit((uint8_t)*p->at); unit /= 10)
		p->time->nanosecond += unit * (uint32_t)(*p->at++ - '0');
}

static bool take_time(struct parser *p)
{
	struct parser rest = *p;
	int hour = take_number(&rest, 1, 2), minute, second = 0;
	if (hour < 0 || !take_char(&rest, ":") || (minute = take_number(&rest, 2, 2)) < 0)
		return false;
	if (take_char(&rest, ":")) {
		if ((second = take_number(&rest, 2, 2)) < 0)
			return false;
		take_fraction(&rest);
	}
	if (isdigit((uint8_t)*rest.at))
		return false;
	*p = rest;
	skip_spaces(p);
	bool is_pm = take_word(p, "pm");
	if (is_pm || take_word(p, "am")) {
		p->is_impossible |= !hour || hour > 12;
		hour = hour % 12 + (is_pm ? 12 : 0);
	}
	p->is_impossible |= hour > 23 || minute > 59 || second > 59;
	p->time->second = (uint32_t)(hour * 3600 + minute * 60 + second);
	return true;
}

static bool take_offset(struct parser *p)
{
	struct parser rest = *p;
	int sign = *p->at == '-' ? -1 : 1;
	int hours = take_char(&rest, "+-") ? take_number(&rest, 1, 2) : -1;
	int minutes =
		take_char(&rest, ":") || isdigit((uint8_t)*rest.at) ? take_number(&rest, 2, 2) : 0;
	if (hours < 0 || minutes < 0)
		return false;
	*p = rest;
	p->is_impossible |= hours > LARGEST_OFFSET_HOURS || minutes > 59;
	p->time->offset = sign * (hours * 3600 + minutes * 60);
	return true;
}

static void take_zone(struct parser *p)
{
	struct typed_time *time = p->time;
	time->has_offset = take_word(p, "Z") || take_word(p, "UTC") || take_word(p, "GMT");
	time->has_offset |= take_offset(p);
	skip_spaces(p);
	/* Go writes both an offset and a name. */
	size_t length = strspn(p->at, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
	if (length < 3 || length >= sizeof time->zone_name)
		return;
	if (!time->has_offset)
		memcpy(time->zone_name, p->at, length);
	p->at += length;
}

static bool fail_unread(const char *text, struct error *err)
{
	error_set(err, STATUS_USAGE, NO_OFFSET, "'%s' is no date or time that pconv reads", text);
	error_hint(err, "write '2026-12-24 03:10', 2026-12-24T03:10:30.5+01:00, 2026-12-24, 03:10, "
			"or @ and the seconds since 1970");
	return false;
}

static bool fail_out_of_range(const char *text, struct error *err)
{
	return FAIL(err, STATUS_USAGE, "'%s' is not between the years %d and %d", text, FIRST_YEAR,
		    LAST_YEAR);
}

static void set_instant(struct typed_time *time, uint64_t seconds)
{
	time->has_date = time->has_time = time->has_offset = true;
	time->day = (int64_t)(seconds / SECONDS_PER_DAY);
	time->second = (uint32_t)(seconds % SECONDS_PER_DAY);
}

static bool parse_epoch(struct parser *p, struct error *err)
{
	const char *digits = p->at;
	uint64_t seconds = strtoull(digits, NULL, 10);
	p->at += strspn(digits, "0123456789");
	bool has_digits = p->at > digits;
	take_fraction(p);
	skip_spaces(p);
	if (!has_digits || *p->at)
		return fail_unread(p->time->text, err);
	set_instant(p->time, seconds);
	if (p->time->day <= LAST_DAY)
		return true;
	fail_out_of_range(p->time->text, err);
	error_hint(err, "@ takes seconds, not milliseconds");
	return false;
}

static bool settle_date(struct parser *p, int64_t now, struct error *err)
{
	struct typed_time *time = p->time;
	if (p->days_ago >= 0) {
		time->day = typed_time_day_of(time, now * BILLION) - p->days_ago;
		return true;
	}
	if (p->lacks_year) {
		int year = take_number(p, 4, 4);
		if (year < 0)
			return FAIL(err, STATUS_USAGE, "'%s' lacks the year at its end",
				    time->text);
		p->date.tm_year = year - 1900;
	}
	struct tm typed = p->date;
	if (typed.tm_year < FIRST_YEAR - 1900 || typed.tm_year > LAST_YEAR - 1900)
		return fail_out_of_range(time->text, err);
	time->day = timegm(&p->date) / SECONDS_PER_DAY;
	p->is_impossible |= typed.tm_mday != p->date.tm_mday || typed.tm_mon != p->date.tm_mon;
	return true;
}

bool typed_time_parse(const char *text, struct typed_time *typed, struct error *err)
{
	*typed = (struct typed_time){ text };
	struct parser p = { text, typed };
	struct timespec now = { 0 };
	clock_gettime(CLOCK_REALTIME, &now);
	skip_spaces(&p);
	if (take_char(&p, "@"))
		return parse_epoch(&p, err);
	if (!strcasecmp(p.at, "now")) {
		set_instant(typed, (uint64_t)now.tv_sec);
		typed->nanosecond = (uint32_t)now.tv_nsec;
		return true;
	}
	typed->has_date = take_date(&p);
	if (typed->has_date && *p.at && (isdigit((uint8_t)p.at[1]) || p.at[1] == ' '))
		take_char(&p, "Tt:_,");
	bool is_apart = isspace((uint8_t)*p.at);
	skip_spaces(&p);
	typed->has_time = take_time(&p);
	skip_spaces(&p);
	/* In 2026-12-24-03:10 the end is not meant as an offset. */
	if (typed->has_time || is_apart)
		take_zone(&p);
	skip_spaces(&p);
	if (typed->has_date && !settle_date(&p, now.tv_sec, err))
		return false;
	skip_spaces(&p);
	if (*p.at || !(typed->has_date || typed->has_time))
		return fail_unread(text, err);
	return !p.is_impossible || FAIL(err, STATUS_USAGE, "there is no such %s as '%s'",
					typed->has_date ? "date or time" : "time", text);
}
