#include "order/sequencer.h"

#include "base/hash.h"

#include <criterion/criterion.h>

static const struct event event = { .attr.flags = ATTR_SAMPLE_ID_ALL };
static struct batch_pool pool;
static struct sequencer sequencer;
static struct error err;

/* What has been delivered. A record's offset is its name. */
static struct buffer names;
static struct moment last_moment;
static size_t samples, side_band;

static bool take_record(void *context, const struct timed_record *record, struct error *error)
{
	(void)context, (void)error;
	cr_assert(!moment_before(record->moment, last_moment));
	last_moment = record->moment;
	samples += record->raw.type == RECORD_SAMPLE;
	side_band += record->raw.type == RECORD_COMM;
	if (record->raw.type != RECORD_FINISHED_ROUND)
		buffer_append_uint(&names, record->raw.offset, 1);
	return true;
}

/* The offset of an unordered sample is how many side-band records precede it in time. */
static bool take_batch(void *context, struct batch *batch, struct error *error)
{
	(void)context, (void)error;
	size_t position = 0;
	for (const struct timed_record *sample; (sample = batch_next(batch, &position)); samples++)
		if (sample->raw.offset > side_band)
			cr_assert_fail("a sample came before its side-band");
	batch_give_back(&pool, batch);
	return true;
}

static void set_up(void)
{
	sequencer_init(&sequencer, (struct sequence_taker){ take_record, take_batch }, &pool,
		       SEQUENCE_FILE);
}

static void tear_down(void)
{
	sequencer_free(&sequencer);
	batch_pool_free(&pool);
	buffer_free(&names);
}

TestSuite(sequencer, .init = set_up, .fini = tear_down);

static struct raw_record record_of(uint32_t type, uint64_t time, uint64_t offset)
{
	static const uint8_t data[64];
	return (struct raw_record){
		data, sizeof data, type, 0, type == RECORD_FINISHED_ROUND ? NULL : &event,
		time, offset
	};
}

static void add(uint32_t type, uint64_t time, uint64_t offset)
{
	struct raw_record raw = record_of(type, time, offset);
	if (!sequencer_add(&sequencer, &raw, &err))
		cr_assert_fail("%s", err.message);
}

static void expect_after_round(const char *delivered)
{
	add(RECORD_FINISHED_ROUND, 0, 0);
	cr_expect_str_eq(buffer_text(&names), delivered);
}

Test(sequencer, a_round_releases_what_the_round_before_had_seen)
{
	add(RECORD_COMM, 0, 'a');
	add(RECORD_SAMPLE, 30, 'd');
	add(RECORD_COMM, 10, 'b');
	expect_after_round("a");
	add(RECORD_SAMPLE, 40, 'g');
	add(RECORD_SAMPLE, 20, 'c');
	add(RECORD_COMM, 30, 'e');
	expect_after_round("abcde");
	add(RECORD_COMM, 5, 'f');
	cr_assert(sequencer_flush(&sequencer, &err));
	cr_expect_str_eq(buffer_text(&names), "abcdefg");
}

Test(sequencer, a_live_sample_waits_for_nothing_and_stays_within_the_horizon)
{
	sequencer.source = SEQUENCE_LIVE;
	add(RECORD_COMM, 30, 'b');
	add(RECORD_COMM, 10, 'a');
	add(RECORD_COMM, 50, 'c');
	for (uint64_t time = 40; time; time -= 20) {
		struct moment moment;
		struct raw_record sample = record_of(RECORD_SAMPLE, time, 0);
		struct moment horizon = sequencer_horizon(&sequencer);
		cr_assert(sequencer_catch_up(&sequencer, &sample, &moment, &err));
		cr_expect(moment.time == time && !moment_before(moment, horizon));
		cr_expect_str_eq(buffer_text(&names), "ab");
	}
}

/* Each round has the samples of two rings, and then side-band of the round before. */
static void add_rounds(bool with_marks)
{
	enum {
		ROUNDS = 100,
		IN_ROUND = 1000,
		SIDE_BAND_EVERY = 50
	};
	for (uint64_t round = 0; round <= ROUNDS; round++) {
		for (uint64_t i = 0; round < ROUNDS && i < IN_ROUND; i++) {
			uint64_t time = 1 + round * IN_ROUND + 2 * i % IN_ROUND + 2 * i / IN_ROUND;
			struct raw_record raw =
				record_of(RECORD_SAMPLE, time, (time - 1) / SIDE_BAND_EVERY);
			if (!sequencer_add_unordered(&sequencer, &raw, NULL, &err))
				cr_assert_fail("%s", err.message);
		}
		for (uint64_t i = SIDE_BAND_EVERY; round && i <= IN_ROUND; i += SIDE_BAND_EVERY)
			add(RECORD_COMM, (round - 1) * IN_ROUND + i, 'x');
		if (with_marks)
			add(RECORD_FINISHED_ROUND, 0, 0);
	}
	cr_expect_eq(samples > ROUNDS * IN_ROUND * 9 / 10, with_marks);
	cr_expect_eq(sequencer.spill != NULL, !with_marks);
	cr_assert(sequencer_flush(&sequencer, &err));
	cr_expect_eq(samples, (size_t)ROUNDS * IN_ROUND);
	cr_expect_eq(side_band, ROUNDS * IN_ROUND / SIDE_BAND_EVERY);
}

Test(sequencer, unordered_samples_follow_their_side_band)
{
	add_rounds(true);
}

Test(sequencer, without_rounds_they_are_spilled)
{
	add_rounds(false);
}
