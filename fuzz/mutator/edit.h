/* edit: one draft being changed, and the random values that changes are made of. */
#pragma once

#include "base/hash.h"
#include "fuzz/mutator/draft.h"

struct edit {
	struct draft draft;
	uint64_t random;
	struct arena memory;   /* of what the changes have added */
	struct buffer scratch; /* in the draft's byte order */

	struct bytes donor_input; /* another recording to take pieces from */
	struct draft donor;
	bool is_donor_read;
};

static inline uint64_t random_word(struct edit *edit)
{
	return hash_u64(++edit->random);
}

/* 0 if `limit` is. */
static inline size_t random_below(struct edit *edit, size_t limit)
{
	return (size_t)((random_word(edit) >> 32) * limit >> 32);
}

static inline bool one_in(struct edit *edit, size_t count)
{
	return !random_below(edit, count);
}

#define RANDOM_ITEM(edit, array) ((array)[random_below(edit, COUNT_OF(array))])

/* These are near `old`, at the edge of a type, or tied to another record of the draft. */
uint64_t random_number(struct edit *edit, uint64_t old);
uint64_t random_task(struct edit *edit, uint64_t old);
uint64_t random_time(struct edit *edit, uint64_t old);
uint64_t random_address(struct edit *edit, uint64_t old);
uint64_t random_id(struct edit *edit, uint64_t old);

/* A path or a name that means something to pconv, or that is hard to print. */
const char *random_text(struct edit *edit);

typedef uint64_t value_maker(struct edit *edit, uint64_t old);

/* `old` with words changed, added or removed. Its count is a multiple of `unit`. */
struct words random_words(struct edit *edit, struct words old, size_t unit, value_maker *make);

/* `old` with a number in it changed. The first `kept` bytes stay, and so does the size. */
struct bytes random_bytes(struct edit *edit, struct bytes old, size_t kept);

/* Memory that lasts as long as the edit. */
void *edit_allocate(struct edit *edit, size_t size);

/* Such a copy of `scratch`, which is emptied. */
struct bytes edit_take_scratch(struct edit *edit);

/* Changes a field that has a meaning beyond the reader. False if the record's type has none. */
bool edit_field(struct edit *edit, struct record *record);

/* Sets all such fields of a new record. */
void edit_all_fields(struct edit *edit, struct record *record);

void edit_attr(struct edit *edit, struct attr *attr);

/* Makes one change of any kind. */
void edit_draft(struct edit *edit);
