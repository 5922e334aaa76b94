#include "fuzz/mutator/edit.h"

#include <stdlib.h>

enum {
	LOOKS = 8, /* at random records, for one of the wanted type */
	MOST_NEW_WORDS = 8,
	DEEP_CHAIN_WORDS = 130, /* past the kernel's usual limit */
};

void *edit_allocate(struct edit *edit, size_t size)
{
	void *memory = arena_alloc(&edit->memory, MAX(size, 1));
	if (!memory)
		abort();
	return memory;
}

static uint8_t *copy_of(struct edit *edit, const uint8_t *data, size_t size)
{
	uint8_t *copy = edit_allocate(edit, size);
	return size ? memcpy(copy, data, size) : copy;
}

struct bytes edit_take_scratch(struct edit *edit)
{
	struct bytes copy = { copy_of(edit, edit->scratch.data, edit->scratch.size),
			      edit->scratch.size };
	edit->scratch.size = 0;
	return copy;
}

static uint64_t near(struct edit *edit, uint64_t value)
{
	return value + random_below(edit, 5) - 2;
}

uint64_t random_number(struct edit *edit, uint64_t old)
{
	static const uint8_t edges[] = { 7, 8, 12, 15, 16, 24, 31, 32, 47, 48, 62, 63 };
	switch (random_below(edit, 8)) {
	case 0:
		return near(edit, 0);
	case 1:
		return near(edit, BIT(RANDOM_ITEM(edit, edges)));
	case 2:
	case 3:
		return near(edit, old);
	case 4:
		return old ^ BIT(random_below(edit, 64));
	case 5:
		return BIT(random_below(edit, 24));
	default:
		return random_below(edit, 16);
	}
}

static const struct record *find_record(struct edit *edit, uint32_t type, uint32_t other_type)
{
	const struct draft *draft = &edit->draft;
	for (unsigned i = 0; i < LOOKS && draft->record_count; i++) {
		const struct record *record =
			&draft->records[random_below(edit, draft->record_count)].fields;
		if (record->raw.type == type || record->raw.type == other_type)
			return record;
	}
	return NULL;
}

uint64_t random_task(struct edit *edit, uint64_t old)
{
	const struct record *other = find_record(edit, RECORD_SAMPLE, RECORD_FORK);
	if (!other || one_in(edit, 4))
		return random_number(edit, old);
	if (other->raw.type == RECORD_FORK)
		return (uint64_t)(one_in(edit, 2) ? other->task.pid : other->task.ppid);
	return (uint64_t)(one_in(edit, 2) ? other->sample.pid : other->sample.tid);
}

uint64_t random_time(struct edit *edit, uint64_t old)
{
	const struct record *other = find_record(edit, RECORD_SAMPLE, RECORD_MMAP2);
	if (!other || one_in(edit, 4))
		return random_number(edit, old);
	return near(edit,
		    other->raw.type == RECORD_SAMPLE ? other->sample.time : other->trailer.time);
}

uint64_t random_address(struct edit *edit, uint64_t old)
{
	static const uint64_t special[] = {
		CHAIN_KERNEL,	    CHAIN_USER,		CHAIN_USER_DEFERRED,
		CHAIN_GUEST_KERNEL, CHAIN_GUEST_USER,	CHAIN_FIRST_MARKER,
		CHAIN_TRUNCATED,    0xffffffffc0000000, 0xffffffff81000000,
	};
	if (one_in(edit, 6))
		return RANDOM_ITEM(edit, special);
	const struct record *other = find_record(edit, RECORD_MMAP, RECORD_MMAP2);
	if (!other || one_in(edit, 4))
		return random_number(edit, old);
	const struct rec_mmap *map = &other->mmap;
	if (one_in(edit, 3))
		return near(edit, map->start + (one_in(edit, 2) ? map->length : 0));
	return map->start + random_below(edit, (size_t)MIN(map->length, 0x1000));
}

uint64_t random_id(struct edit *edit, uint64_t old)
{
	struct words ids = edit->draft.events[random_below(edit, edit->draft.event_count)].ids;
	return ids.count && !one_in(edit, 4) ? words_at(ids, random_below(edit, ids.count))
					     : random_number(edit, old);
}

const char *random_text(struct edit *edit)
{
	static const char *const texts[] = {
		"",
		"app",
		"java",
		"a;b c\n",
		"\"\\</script>\xe2\x80\xae\xe2\x80\xac\xff",
		"/",
		"/bin/app",
		"/bin/app (deleted)",
		"/lib/libc.so.6",
		"/opt/demo/known-nofp",
		"/opt/demo/shapes",
		"/data/base.apk!/lib/a.so",
		"//anon",
		"[heap]",
		"[stack]",
		"[vdso]",
		"[anon:code]",
		"/memfd:code (deleted)",
		"/tmp/jit-7.dump",
		"/tmp/jitted-7-1.so",
		"/tmp/perf-7.map",
		"[kernel.kallsyms]_text",
		"[kernel.kallsyms]_stext",
		"[guest.kernel.kallsyms]",
		"[snd_pcm]",
		"/lib/modules/snd-pcm.ko.xz",
		"cycles:u",
		"cpu-clock",
		"cpu_core/cycles/",
		"cpu_atom/cycles/",
	};
	return RANDOM_ITEM(edit, texts);
}

struct words random_words(struct edit *edit, struct words old, size_t unit, value_maker *make)
{
	size_t at = random_below(edit, old.count + 1);
	size_t removed = random_below(edit, one_in(edit, 4) ? old.count - at + 1 : 2);
	removed = MIN(removed, old.count - at);
	size_t added = one_in(edit, 64)	 ? DEEP_CHAIN_WORDS
		       : one_in(edit, 2) ? 1
					 : random_below(edit, MOST_NEW_WORDS);
	added += (unit - (old.count - removed + added) % unit) % unit;

	size_t count = old.count - removed + added;
	uint64_t *words = edit_allocate(edit, 8 * count);
	for (size_t i = 0; i < count; i++)
		words[i] = i < at	    ? words_at(old, i)
			   : i < at + added ? make(edit, i < old.count ? words_at(old, i) : 0)
					    : words_at(old, i - added + removed);
	return words_of(words, count);
}

struct bytes random_bytes(struct edit *edit, struct bytes old, size_t kept)
{
	size_t width = (size_t)1 << random_below(edit, 4);
	if (old.size < kept + width)
		return old;
	uint8_t *copy = copy_of(edit, old.data, old.size);
	uint8_t *at = copy + kept + width * random_below(edit, (old.size - kept) / width);
	bool big_endian = edit->draft.big_endian;
	uint64_t value = width == 8   ? load_u64(at, big_endian)
			 : width == 4 ? load_u32(at, big_endian)
			 : width == 2 ? load_u16(at, big_endian)
				      : *at;
	store_uint(at, random_number(edit, value), width, big_endian);
	return (struct bytes){ copy, old.size };
}
