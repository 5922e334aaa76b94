#include "profile/deferred.h"

#include <stdlib.h>

enum {
	MOST_WAITING_BYTES = 64 << 20,
	/* The kernel collects user frames in 4 KiB, less two words, whatever the limit on depth. */
	FULL_BUFFER_64_BIT = 4096 / 8 - 2,
	FULL_BUFFER_32_BIT = 4096 / 4 - 2,
};

struct waiting_sample {
	struct waiting_sample *next;
	bool big_endian;
	struct raw_record raw;
	size_t attachment_size;
	uint64_t memory[]; /* the attachment, then the record */
};

void deferred_free(struct deferred *deferred)
{
	for (size_t i = 0; i < deferred->threads.count; i++) {
		for (struct waiting_sample *sample = deferred->threads.items[i].first; sample;) {
			struct waiting_sample *next = sample->next;
			free(sample);
			sample = next;
		}
	}
	free(deferred->threads.items);
	free(deferred->joined.items);
	map_free(&deferred->by_tid);
}

bool deferred_hold(struct deferred *deferred, const struct record *sample, struct bytes attachment,
		   struct error *err)
{
	uint32_t tid = (uint32_t)sample->sample.tid, index = map_get(&deferred->by_tid, tid);
	if (index == NO_INDEX) {
		index = (uint32_t)deferred->threads.count;
		if (!ARRAY_PUSH(&deferred->threads, (struct waiting_list){ 0 }) ||
		    !map_put(&deferred->by_tid, tid, index))
			return FAIL_MEMORY(err);
	}

	struct waiting_sample *copy = malloc(sizeof *copy + attachment.size + sample->raw.size);
	if (!copy)
		return FAIL_MEMORY(err);
	*copy = (struct waiting_sample){ NULL, sample->sample.callchain.big_endian, sample->raw,
					 attachment.size };
	if (attachment.size)
		memcpy(copy->memory, attachment.data, attachment.size);
	copy->raw.data = memcpy((uint8_t *)copy->memory + attachment.size, sample->raw.data,
				sample->raw.size);
	deferred->size += sizeof *copy + attachment.size + copy->raw.size;

	struct waiting_list *list = &deferred->threads.items[index];
	*(list->first ? &list->last->next : &list->first) = copy;
	list->last = copy;
	return deferred->size <= MOST_WAITING_BYTES || deferred_release_all(deferred, err);
}

static bool join(struct deferred *deferred, const struct waiting_sample *waiting,
		 const struct rec_callchain_deferred *frames, struct error *err)
{
	struct record record;
	if (!record_decode(&waiting->raw, waiting->big_endian, &record, err))
		return false;
	struct words kernel = record.sample.callchain;
	bool came = frames && frames->cookie == words_at(kernel, kernel.count - 1);
	struct words user = came ? frames->callchain : (struct words){ 0 };
	if (!ARRAY_RESERVE(&deferred->joined, kernel.count + user.count + 1))
		return FAIL_MEMORY(err);

	uint64_t *joined = deferred->joined.items;
	size_t count = 0;
	for (; count < kernel.count - 2; count++)
		joined[count] = words_at(kernel, count);
	joined[count++] = CHAIN_USER;
	for (size_t i = 0; i < user.count; i++)
		joined[count++] = words_at(user, i);
	if (!came && (record.raw.misc & MISC_CPU_MODE) == MODE_USER)
		joined[count++] = record.sample.ip;
	if (!came || user.count == FULL_BUFFER_64_BIT || user.count == FULL_BUFFER_32_BIT)
		joined[count++] = CHAIN_TRUNCATED;
	record.sample.callchain = words_of(joined, count);
	struct bytes attachment = { (const uint8_t *)waiting->memory, waiting->attachment_size };
	return deferred->sink.take(deferred->sink.context, &record, attachment, err);
}

static bool release_list(struct deferred *deferred, struct waiting_list *list,
			 const struct rec_callchain_deferred *frames, struct error *err)
{
	bool ok = true;
	while (ok && list->first) {
		struct waiting_sample *sample = list->first;
		list->first = sample->next;
		deferred->size -= sizeof *sample + sample->attachment_size + sample->raw.size;
		ok = join(deferred, sample, frames, err);
		free(sample);
	}
	return ok;
}

bool deferred_release(struct deferred *deferred, int32_t tid,
		      const struct rec_callchain_deferred *frames, struct error *err)
{
	uint32_t index = map_get(&deferred->by_tid, (uint32_t)tid);
	return index == NO_INDEX ||
	       release_list(deferred, &deferred->threads.items[index], frames, err);
}

bool deferred_release_all(struct deferred *deferred, struct error *err)
{
	for (size_t i = 0; i < deferred->threads.count; i++)
		if (!release_list(deferred, &deferred->threads.items[i], NULL, err))
			return false;
	return true;
}
