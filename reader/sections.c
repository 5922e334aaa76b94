#include "reader/sections.h"

#include "reader/limits.h"

#include <inttypes.h>
#include <stdlib.h>

#define NAME_FORMAT "the %s%s%s"
#define NAME_OF(section) \
	(section).feature ? (section).feature : "", (section).feature ? " " : "", (section).kind

bool sections_add(struct sections *sections, struct section section, struct error *err)
{
	if (!section.size)
		return true;
	uint64_t end = add_saturating(section.offset, section.size);
	if (end > LARGEST_FILE)
		return FAIL_AT(err, STATUS_MALFORMED, section.stated_at,
			       NAME_FORMAT " is said to have %" PRIu64 " bytes at byte %" PRIu64
					   ", which no file can hold",
			       NAME_OF(section), section.size, section.offset);
	if (end > sections->file_size) {
		error_set(err, STATUS_TRUNCATED, sections->file_size,
			  "the file is cut short: " NAME_FORMAT " should end at byte %" PRIu64,
			  NAME_OF(section), end);
		error_hint(err, "it may have been copied in part, or the disk was full");
		return false;
	}
	return ARRAY_PUSH(&sections->all, section) || FAIL_MEMORY(err);
}

static bool are_apart(struct section a, struct section b, struct error *err)
{
	if (!a.size || a.offset >= b.offset + b.size || b.offset >= a.offset + a.size)
		return true;
	return FAIL_AT(err, STATUS_MALFORMED, MAX(a.offset, b.offset),
		       NAME_FORMAT " overlaps " NAME_FORMAT, NAME_OF(a), NAME_OF(b));
}

bool sections_keep_apart(const struct sections *sections, size_t count, struct section section,
			 struct error *err)
{
	for (size_t i = 0; i < count; i++)
		if (!are_apart(section, sections->all.items[i], err))
			return false;
	return true;
}

uint64_t sections_end(const struct sections *sections)
{
	uint64_t end = 0;
	for (size_t i = 0; i < sections->all.count; i++)
		end = MAX(end, sections->all.items[i].offset + sections->all.items[i].size);
	return end;
}

static int compare_sections(const void *left, const void *right)
{
	const struct section *a = left, *b = right;
	if (a->offset != b->offset)
		return a->offset < b->offset ? -1 : 1;
	return (a->stated_at > b->stated_at) - (a->stated_at < b->stated_at);
}

bool sections_check(struct sections *sections, bool is_missing, struct damage *damage,
		    struct error *err)
{
	qsort(sections->all.items, sections->all.count, sizeof *sections->all.items,
	      compare_sections);
	struct section furthest = { 0 };
	for (size_t i = 0; i < sections->all.count; i++) {
		struct section section = sections->all.items[i];
		if (!are_apart(furthest, section, err) && !damage_tolerate(damage, err))
			return false;
		if (section.offset + section.size > furthest.offset + furthest.size)
			furthest = section;
	}
	uint64_t end = furthest.offset + furthest.size;
	if (!is_missing && end < sections->file_size)
		damage_note(damage, end, "%" PRIu64 " bytes follow the last section",
			    sections->file_size - end);
	return true;
}
