#include "convert/firefox/tables.h"

#include "base/pointer_cache.h"
#include "profile/frame_labels.h"

/* The stack that has no frame. It is the parent of the outermost ones. */
#define EMPTY_STACK NO_INDEX

struct builder {
	struct firefox_tables *tables;
	const struct summary *summary;
	struct frame_labels labels;
	struct location_labels frames; /* each location's labels, and then its frames */
	uint32_t *label_strings;       /* plus one, once known */
	struct pointer_cache file_strings;
	bool lacks_memory;

	uint32_t *callers_stacks;	  /* plus one, once known */
	struct map by_frame, by_location; /* from a stack and one of these to a deeper stack */
};

void drop_firefox_tables(struct firefox_tables *tables)
{
	free(tables->stacks.items);
	for (size_t i = 0; i < TABLES; i++)
		intern_free(&tables->rows[i]);
	free(tables->sample_stacks);
}

/* Frames. Running out of memory sticks. */

static uint32_t add_row(struct builder *builder, enum firefox_table table, const void *row,
			size_t size)
{
	uint32_t number = intern_add(&builder->tables->rows[table], row, size);
	builder->lacks_memory |= number == NO_INDEX;
	return number;
}

static uint32_t add_string(struct builder *builder, const char *text)
{
	return add_row(builder, TABLE_STRINGS, text, strlen(text));
}

static uint32_t add_label(struct builder *builder, uint32_t label)
{
	uint32_t *known = &builder->label_strings[label];
	if (!*known)
		*known = 1 + add_string(builder, builder->labels.items[label].text);
	return *known - 1;
}

static uint32_t add_file(struct builder *builder, const char *file)
{
	if (!file)
		return NO_INDEX;
	struct pointer_slot *known = pointer_cache_slot(&builder->file_strings, file);
	if (known->key != file)
		*known = (struct pointer_slot){ file, .number = add_string(builder, file) };
	return (uint32_t)known->number;
}

static enum firefox_category category_of(enum location_kind kind)
{
	static const enum firefox_category categories[LOCATION_KINDS] = {
		[LOCATION_USER] = CATEGORY_USER,
		[LOCATION_KERNEL] = CATEGORY_KERNEL,
		[LOCATION_JIT] = CATEGORY_JIT,
		[LOCATION_BLOCKED] = CATEGORY_BLOCKED,
		[LOCATION_PREEMPTED] = CATEGORY_PREEMPTED,
	};
	return categories[kind];
}

/* `items` holds its labels, outermost first, and gets its frames in their place. */
static void add_frames(struct builder *builder, const struct summary_location *location,
		       uint32_t *items, uint32_t count)
{
	uint32_t symbol = NO_INDEX;
	for (uint32_t depth = 0; depth < count; depth++) {
		const struct source_frame *known =
			summary_frame_at(builder->summary, location, depth);
		struct source_frame source = known ? *known : (struct source_frame){ 0 };
		/* A frame's line counts in the file of its function. */
		struct function_row function = { add_label(builder, items[depth]),
						 add_file(builder, source.file), location->module };
		struct frame_row frame = {
			.function = add_row(builder, TABLE_FUNCTIONS, &function, sizeof function),
			.line = source.line ? source.line : NO_INDEX,
			.category = category_of(location->kind),
			.inline_depth = depth,
			.symbol = symbol,
			.only_waits = builder->labels.items[items[depth]].only_waits,
		};
		items[depth] = add_row(builder, TABLE_FRAMES, &frame, sizeof frame);
		if (!depth && count > 1) {
			struct symbol_row outer = { function.name, location->module,
						    frame.function };
			symbol = add_row(builder, TABLE_SYMBOLS, &outer, sizeof outer);
		}
	}
}

static bool add_locations(struct builder *builder, struct error *err)
{
	const struct summary *summary = builder->summary;
	if (!frame_labels_add_locations(&builder->labels, summary, &builder->frames, err))
		return false;
	builder->label_strings = array_new_table(builder->labels.count + 1, sizeof(uint32_t));
	builder->file_strings = pointer_cache_for(summary->frames.count);
	if (!builder->label_strings || !builder->file_strings.slots)
		return FAIL_MEMORY(err);

	for (uint32_t i = 0; i < summary->modules.count; i++) {
		struct resource_row resource = {
			add_string(builder, summary->modules.items[i].name), i
		};
		add_row(builder, TABLE_RESOURCES, &resource, sizeof resource);
	}
	const uint32_t *starts = builder->frames.starts;
	for (size_t i = 0; i < summary->locations.count; i++)
		add_frames(builder, &summary->locations.items[i], builder->frames.items + starts[i],
			   starts[i + 1] - starts[i]);
	return !builder->lacks_memory || FAIL_MEMORY(err);
}

/* Stacks. */

static bool push_frame(struct builder *builder, uint32_t *stack, uint32_t frame, struct error *err)
{
	uint64_t key = pair_key(*stack, frame);
	struct stack_row row = { *stack, frame };
	if ((*stack = map_get(&builder->by_frame, key)) != NO_INDEX)
		return true;
	if ((*stack = (uint32_t)builder->tables->stacks.count) == MOST_STACKS) {
		error_set_too_many(err, MOST_STACKS, "frames in a timeline's tree of calls");
		return false;
	}
	return (ARRAY_PUSH(&builder->tables->stacks, row) &&
		map_put(&builder->by_frame, key, *stack)) ||
	       FAIL_MEMORY(err);
}

static bool push_location(struct builder *builder, uint32_t *stack, uint32_t location,
			  struct error *err)
{
	uint64_t key = pair_key(*stack, location);
	uint32_t known = map_get(&builder->by_location, key);
	if (known != NO_INDEX) {
		*stack = known;
		return true;
	}
	for (uint32_t i = builder->frames.starts[location];
	     i < builder->frames.starts[location + 1]; i++)
		if (!push_frame(builder, stack, builder->frames.items[i], err))
			return false;
	return map_put(&builder->by_location, key, *stack) || FAIL_MEMORY(err);
}

static bool add_stack(struct builder *builder, const struct timeline_sample *sample,
		      uint32_t *stack, struct error *err)
{
	struct location_list callers = builder->summary->callers.items[sample->callers];
	uint32_t *known = &builder->callers_stacks[sample->callers];
	*stack = *known ? *known - 1 : EMPTY_STACK;
	for (size_t i = 0; !*known && i < callers.count; i++)
		if (!push_location(builder, stack, callers.items[i], err))
			return false;
	*known = *stack + 1;
	return push_location(builder, stack, sample->leaf, err);
}

static bool add_stacks(struct builder *builder, const struct timeline *timeline, struct error *err)
{
	uint32_t *stacks = array_new_table(timeline->samples.count + 1, sizeof *stacks);
	builder->tables->sample_stacks = stacks;
	builder->callers_stacks =
		array_new_table(builder->summary->callers.count + 1, sizeof(uint32_t));
	if (!stacks || !builder->callers_stacks)
		return FAIL_MEMORY(err);
	for (size_t i = 0; i < timeline->tracks.count; i++) {
		struct track_items samples = timeline->tracks.items[i].samples;
		for (size_t j = 0; j < samples.count; j++) {
			uint32_t number = samples.items[j].number;
			if (!add_stack(builder, &timeline->samples.items[number], &stacks[number],
				       err))
				return false;
		}
	}
	return true;
}

bool firefox_tables_build(struct firefox_tables *tables, const struct timeline *timeline,
			  struct error *err)
{
	struct builder builder = { tables, &timeline->profile->summary,
				   .labels.style.finds_waiters = timeline->waited_ns };
	bool ok = add_locations(&builder, err) && add_stacks(&builder, timeline, err);
	frame_labels_free(&builder.labels);
	location_labels_free(&builder.frames);
	free(builder.label_strings);
	free(builder.file_strings.slots);
	free(builder.callers_stacks);
	map_free(&builder.by_frame);
	map_free(&builder.by_location);
	return ok;
}

uint32_t firefox_waiter(const struct firefox_tables *tables, uint32_t stack)
{
	for (; stack != EMPTY_STACK; stack = tables->stacks.items[stack].parent) {
		const struct frame_row *frame =
			firefox_row(tables, TABLE_FRAMES, tables->stacks.items[stack].frame);
		const struct function_row *function =
			firefox_row(tables, TABLE_FUNCTIONS, frame->function);
		if (!frame->only_waits)
			return frame->category == CATEGORY_OTHER ? NO_INDEX : function->name;
	}
	return NO_INDEX;
}
