#include "capture/sampling/ring.h"

#include "capture/events/refusal.h"
#include "format/record.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum {
	/* Writing data_tail steals a cache line from the kernel, so do it once for each eighth. */
	RELEASES_PER_LAP = 8,
	ROOM_AFTER_LOSS = 192, /* for a LOST record, and a SWITCH or EXIT after it */
};

size_t ring_page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

bool ring_map(struct ring *ring, const struct capture_system *system, int fd, size_t size,
	      struct error *err)
{
	size_t page_size = ring_page_size();
	uint8_t *memory = system->map(system->context, fd, page_size + size);
	if (!memory)
		return refuse_map(system, size, errno, err);
	*ring = (struct ring){
		.control = (struct perf_event_mmap_page *)memory,
		.mapped_size = page_size + size,
		.data = memory + page_size,
		.size = size,
	};
	return true;
}

void ring_unmap(struct ring *ring, const struct capture_system *system)
{
	if (ring->control)
		system->unmap(system->context, ring->control, ring->mapped_size);
	*ring = (struct ring){ 0 };
}

static uint64_t read_head(struct ring *ring)
{
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	if (head - ring->released + ROOM_AFTER_LOSS > ring->size)
		ring->full_at = head;
	return head;
}

uint64_t ring_snapshot(struct ring *ring)
{
	if (ring->control)
		ring->head = read_head(ring);
	return ring->head - ring->tail;
}

static void release_read_room(struct ring *ring)
{
	uint64_t held = ring->tail - ring->released;
	if (held && (ring->tail == ring->head || held >= ring->size / RELEASES_PER_LAP)) {
		read_head(ring); /* it may have filled up during the pass */
		__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
		ring->released = ring->tail;
	}
}

bool ring_peek(const struct ring *ring, uint64_t *position, struct buffer *scratch,
	       struct bytes *record, struct error *err)
{
	*record = (struct bytes){ 0 };
	uint64_t waiting = ring->head - *position;
	if (!waiting)
		return true;
	if (waiting > ring->size)
		return FAIL(err, STATUS_MALFORMED,
			    "a ring of %" PRIu64 " bytes was overrun: %" PRIu64 " bytes wait in it",
			    ring->size, waiting);

	/* Records are 8-aligned, so a header never wraps. */
	size_t start = *position & (ring->size - 1);
	size_t size = record_stated_size(ring->data + start, HOST_BIG_ENDIAN);
	if (size < RECORD_HEADER_SIZE || size % 8 || size > waiting)
		return FAIL(err, STATUS_MALFORMED,
			    "a ring holds a record of %zu bytes where %" PRIu64 " wait", size,
			    waiting);

	*record = (struct bytes){ ring->data + start, size };
	size_t before_end = ring->size - start;
	if (size > before_end) {
		scratch->size = 0;
		buffer_append(scratch, ring->data + start, before_end);
		buffer_append(scratch, ring->data, size - before_end);
		if (scratch->failed)
			return FAIL_MEMORY(err);
		record->data = scratch->data;
	}
	*position += size;
	return true;
}

bool ring_next(struct ring *ring, struct buffer *scratch, struct bytes *record, struct error *err)
{
	release_read_room(ring);
	return ring_peek(ring, &ring->tail, scratch, record, err);
}
