#include "fuzz/mutator/mutator.h"

#include "fuzz/mutator/edit.h"

#include <stdlib.h>

enum {
	MOST_CHANGES_LOG = 3,
	DAMAGED_ONE_IN = 16,
};

struct mutator {
	struct buffer input; /* AFL++ gives the same one many times in a row */
	struct draft original;
	struct edit edit;
	struct buffer output;
};

struct mutator *afl_custom_init(void *fuzzer, unsigned seed)
{
	(void)fuzzer;
	struct mutator *mutator = calloc(1, sizeof *mutator);
	if (mutator)
		mutator->edit.random = hash_u64(seed);
	return mutator;
}

void afl_custom_deinit(struct mutator *mutator)
{
	buffer_free(&mutator->input);
	buffer_free(&mutator->output);
	buffer_free(&mutator->edit.scratch);
	free(mutator);
}

static void take_input(struct mutator *mutator, const uint8_t *input, size_t size)
{
	struct buffer *kept = &mutator->input;
	if (kept->data && kept->size == size && !memcmp(kept->data, input, size))
		return;
	kept->size = 0;
	buffer_append(kept, input, size);
	if (kept->failed)
		abort();
	draft_read(&mutator->original, (struct bytes){ kept->data, size });
}

/* So that salvaging gets its share of the inputs. */
static void damage(struct edit *edit, struct buffer *output)
{
	size_t at = random_below(edit, output->size);
	if (one_in(edit, 2))
		output->size = at + 1;
	else
		output->data[at] = (uint8_t)random_word(edit);
}

size_t afl_custom_fuzz(struct mutator *mutator, const uint8_t *input, size_t size,
		       const uint8_t **output, const uint8_t *donor, size_t donor_size,
		       size_t largest)
{
	struct edit *edit = &mutator->edit;
	take_input(mutator, input, size);
	draft_copy(&edit->draft, &mutator->original);
	edit->scratch.big_endian = edit->draft.big_endian;
	edit->donor_input = donor ? (struct bytes){ donor, donor_size }
				  : (struct bytes){ mutator->input.data, size };
	edit->is_donor_read = false;
	for (size_t left = BIT(random_below(edit, MOST_CHANGES_LOG + 1)); left; left--)
		edit_draft(edit);

	draft_write(&edit->draft, &mutator->output);
	while (mutator->output.size > largest && edit->draft.record_count) {
		edit->draft.record_count = edit->draft.record_count * 3 / 4;
		draft_write(&edit->draft, &mutator->output);
	}
	if (one_in(edit, DAMAGED_ONE_IN))
		damage(edit, &mutator->output);
	arena_free(&edit->memory);
	*output = mutator->output.data;
	return MIN(mutator->output.size, largest);
}
