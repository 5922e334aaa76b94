#include "capture/sampling/ring.h"
#include "capture/events/refusal.h"

#include <criterion/criterion.h>
#include <errno.h>

/* A ring in plain memory, with the test as its kernel. */
static void *map_memory(void *context, int fd, size_t size)
{
	(void)context;
	errno = EPERM;
	return fd < 0 ? NULL : calloc(1, size);
}

static void unmap_memory(void *context, void *address, size_t size)
{
	(void)context, (void)size;
	free(address);
}

static const struct capture_system memory = {
	.map = map_memory, .unmap = unmap_memory, .sys_root = "/sys", .proc_root = "/proc"
};
static struct ring ring;
static struct buffer scratch;
static struct error err;

static void set_up(void)
{
	cr_assert(ring_map(&ring, &memory, 0, ring_page_size(), &err));
}

static void tear_down(void)
{
	ring_unmap(&ring, &memory);
	ring_unmap(&ring, &memory);
	buffer_free(&scratch);
}

TestSuite(ring, .init = set_up, .fini = tear_down);

static void make_record(uint8_t *record, size_t size, uint8_t seed)
{
	for (size_t i = 0; i < size; i++)
		record[i] = (uint8_t)(seed + 7 * i);
	memcpy(record, &(struct perf_event_header){ PERF_RECORD_SAMPLE, 0, (uint16_t)size }, 8);
}

static void produce(const uint8_t *record, size_t size)
{
	cr_assert_leq(ring.control->data_head + size - ring.control->data_tail, ring.size);
	for (size_t i = 0; i < size; i++)
		((uint8_t *)ring.data)[ring.control->data_head++ % ring.size] = record[i];
}

static struct bytes next(void)
{
	struct bytes record;
	cr_assert(ring_next(&ring, &scratch, &record, &err), "%s", err.message);
	return record;
}

Test(ring, records_come_back_whole_wherever_they_wrap)
{
	uint8_t record[1000];
	size_t wrapped = 0;
	for (size_t i = 0; i < 4000; i++) {
		size_t size = 8 + 8 * (i * 37 % 124);
		make_record(record, size, (uint8_t)i);
		wrapped += ring.control->data_head % ring.size + size > ring.size;
		produce(record, size);
		cr_assert_eq(ring_snapshot(&ring), size);
		struct bytes got = next();
		cr_assert_eq(got.size, size);
		cr_assert_arr_eq(got.data, record, size);
		cr_assert_eq(next().size, 0);
	}
	cr_assert_gt(wrapped, 10);
}

Test(ring, room_is_released_only_after_the_record_was_used)
{
	uint8_t record[1024];
	make_record(record, sizeof record, 0);
	produce(record, sizeof record);
	ring_snapshot(&ring);
	next();
	cr_assert_eq(ring.control->data_tail, 0);
	next();
	cr_assert_eq(ring.control->data_tail, sizeof record);
}

Test(ring, a_pass_ends_at_its_snapshot)
{
	uint8_t record[16];
	make_record(record, sizeof record, 0);
	produce(record, sizeof record);
	ring_snapshot(&ring);
	produce(record, sizeof record);
	cr_assert_eq(next().size, 16);
	cr_assert_eq(next().size, 0);
	cr_assert_eq(ring_snapshot(&ring), 16);
}

Test(ring, filling_up_during_a_pass_is_noticed)
{
	uint8_t record[64];
	make_record(record, sizeof record, 0);
	for (size_t i = 0; i < ring.size / sizeof record; i++) {
		produce(record, sizeof record);
		if (i == 20)
			ring_snapshot(&ring);
	}
	cr_assert_eq(ring.full_at, 0);
	while (next().size)
		continue;
	cr_assert_lt(ring_snapshot(&ring), ring.size - 1000);
	cr_assert_eq(ring.full_at, ring.head);
}

Test(ring, an_overrun_is_reported)
{
	ring.control->data_head = ring.size + 8;
	ring_snapshot(&ring);
	cr_assert_not(ring_next(&ring, &scratch, &(struct bytes){ 0 }, &err));
	cr_assert(strstr(err.message, "overrun"));
}

Test(ring, impossible_sizes_are_reported)
{
	static const uint16_t sizes[] = { 0, 4, 12, 24 };
	ring.control->data_head = 16;
	ring_snapshot(&ring);
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		((struct perf_event_header *)ring.data)->size = sizes[i];
		cr_assert_not(ring_next(&ring, &scratch, &(struct bytes){ 0 }, &err));
		cr_assert_eq(err.status, STATUS_MALFORMED);
	}
}

Test(ring, the_mlock_limit_is_named)
{
	cr_assert_not(ring_map(&(struct ring){ 0 }, &memory, -1, ring_page_size(), &err));
	cr_assert(refusal_is(&err, REFUSED_MLOCK));
}
