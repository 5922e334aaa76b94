#include "profile/summary_shape.h"

#include "base/scoped.h"
#include "base/wide.h"
#include "profile/frame_labels.h"
#include "profile/summary_builder.h"

#include <stdlib.h>

/* Gives the stacks of one summary to a shaper. A frame's place is its location, and its part is how
 * deep it is inlined there. */
struct stack_source {
	const struct summary *summary;
	struct shaper shaper;
	struct location_labels names; /* the shaper's */
};

static void drop_stack_source(struct stack_source *source)
{
	shaper_free(&source->shaper);
	location_labels_free(&source->names);
}

static bool name_frames(struct stack_source *source, struct error *err)
{
	struct frame_labels labels = { 0 };
	uint32_t *names = NULL;
	bool ok = frame_labels_add_locations(&labels, source->summary, &source->names, err) &&
		  (names = calloc(labels.count + 1, sizeof *names));
	for (size_t i = 0; ok && i < labels.count; i++) {
		const struct frame_label *label = &labels.items[i];
		names[i] = shaper_add_name(&source->shaper, label->text,
					   label->kind >= FRAME_TRUNCATED);
		ok = names[i] != NO_INDEX;
	}
	for (size_t i = 0; ok && i < source->names.count; i++)
		source->names.items[i] = names[source->names.items[i]];
	free(names);
	frame_labels_free(&labels);
	return ok || FAIL_MEMORY(err);
}

static bool load_stack(struct stack_source *source, const struct summary_row *row)
{
	struct location_list callers = source->summary->callers.items[row->callers];
	struct shaper *shaper = &source->shaper;
	shaper->stack.count = 0;
	for (size_t i = 0; i <= callers.count; i++) {
		uint32_t location = i < callers.count ? callers.items[i] : row->leaf;
		const uint32_t *start = &source->names.starts[location];
		for (uint32_t j = start[0]; j < start[1]; j++)
			if (!ARRAY_PUSH(&shaper->stack,
					(struct shaped_frame){ source->names.items[j], location,
							       j - start[0] }))
				return false;
	}
	return true;
}

/* The frames that have the least share. */

struct weighed_node {
	uint64_t weight;
	uint32_t parent;
};

struct weighing {
	struct common_frames *common;
	ARRAY(struct weighed_node) nodes;
};

static bool descend(struct weighing *weighing, uint32_t *node, uint32_t name)
{
	struct common_frames *common = weighing->common;
	uint32_t parent = *node;
	if ((*node = children_find(&common->children, parent, name)) != NO_INDEX)
		return true;
	*node = (uint32_t)weighing->nodes.count;
	return *node < INT32_MAX &&
	       ARRAY_PUSH(&weighing->nodes, (struct weighed_node){ 0, parent }) &&
	       ARRAY_PUSH(&common->is_common, false) &&
	       children_add(&common->children, parent, name, *node);
}

static bool weigh_stack(struct weighing *weighing, struct shaper *shaper, const char *comm,
			uint64_t weight)
{
	struct intern *names = &weighing->common->names;
	uint32_t node = NO_INDEX,
		 root = intern_add_text(names, shape_root_of(shaper->options, comm));
	bool ok = root != NO_INDEX && descend(weighing, &node, root);
	for (size_t i = 0; ok && i < shaper->stack.count; i++) {
		uint32_t name = shaper->stack.items[i].name;
		uint32_t *common = &shaper->names.items[name].common;
		if (*common == NO_INDEX)
			*common = intern_add_text(names, shaper_shown_name(shaper, name));
		ok = *common != NO_INDEX && descend(weighing, &node, *common);
	}
	if (ok && node < weighing->nodes.count)
		weighing->nodes.items[node].weight += weight;
	return ok;
}

static bool is_under(struct wide a, struct wide b)
{
	return a.high != b.high ? a.high < b.high : a.low < b.low;
}

/* Leaves every weight 0 again. */
static void mark_common(struct weighing *weighing, uint64_t whole, uint64_t least_share)
{
	struct wide least = multiply_wide(whole, least_share);
	for (size_t i = weighing->nodes.count; i--;) {
		struct weighed_node *node = &weighing->nodes.items[i];
		if (node->weight && !is_under(multiply_wide(node->weight, WHOLE_SHARE), least))
			weighing->common->is_common.items[i] = true;
		if (node->parent != NO_INDEX)
			weighing->nodes.items[node->parent].weight += node->weight;
		node->weight = 0;
	}
}

/* Each event is a whole of its own. */
static bool weigh_summary(struct weighing *weighing, const struct summary *summary,
			  const struct shape_options *options, struct error *err)
{
	SCOPED(stack_source) struct stack_source source = { summary, { options } };
	if (!name_frames(&source, err))
		return false;
	struct numbered_key *order = array_new_table(summary->rows.count + 1, sizeof *order);
	for (uint32_t i = 0; order && i < summary->rows.count; i++)
		order[i] = (struct numbered_key){ summary->rows.items[i].event, i };
	bool ok = order && (summary->events.count < 2 || key_sort(order, summary->rows.count));
	uint64_t whole = 0;
	for (size_t i = 0; ok && i < summary->rows.count; i++) {
		const struct summary_row *row = &summary->rows.items[order[i].number];
		if ((ok = load_stack(&source, row)) && shaper_select(&source.shaper)) {
			uint64_t weight = options->weighs_samples ? row->samples : row->weight;
			whole += weight;
			ok = weigh_stack(weighing, &source.shaper,
					 summary->threads.items[row->thread].comm, weight);
		}
		if (ok && (i + 1 == summary->rows.count || order[i + 1].key != order[i].key)) {
			mark_common(weighing, whole, options->least_share);
			whole = 0;
		}
	}
	free(order);
	return ok || FAIL_MEMORY(err);
}

bool summaries_find_common(struct summary *const *summaries, size_t count,
			   const struct shape_options *options, struct common_frames *common,
			   struct error *err)
{
	struct weighing weighing = { common };
	bool ok = true;
	for (size_t i = 0; ok && i < count; i++)
		ok = weigh_summary(&weighing, summaries[i], options, err);
	free(weighing.nodes.items);
	return ok;
}

/* The shaped summary. Each function that gives a number gives NO_INDEX when memory runs out. */

struct rewriting {
	struct stack_source source;
	struct summary shaped; /* only its frames, locations, callers and rows */
	struct summary_builder builder;
	struct intern *text;
	uint32_t *whole_locations; /* the new number plus one, where all frames stay */
	struct intern parts;	   /* the other new locations, by what they are made of */
	ARRAY(uint32_t) part_numbers;
	ARRAY(uint32_t) locations;
};

static void drop_rewriting(struct rewriting *rewriting)
{
	drop_stack_source(&rewriting->source);
	summary_free(&rewriting->shaped);
	summary_builder_free(&rewriting->builder);
	free(rewriting->whole_locations);
	intern_free(&rewriting->parts);
	free(rewriting->part_numbers.items);
	free(rewriting->locations.items);
}

static uint32_t push_location(struct summary *shaped, struct summary_location location)
{
	location.first_frame = (uint32_t)shaped->frames.count - location.frame_count;
	return shaped->frames.count < UINT32_MAX && ARRAY_PUSH(&shaped->locations, location)
		       ? (uint32_t)shaped->locations.count - 1
		       : NO_INDEX;
}

static uint32_t copy_location(struct rewriting *rewriting, const struct shaped_frame *frames,
			      uint32_t count)
{
	const struct summary *summary = rewriting->source.summary;
	const struct shaper *shaper = &rewriting->source.shaper;
	struct summary_location location = summary->locations.items[frames->place];
	for (uint32_t i = location.frame_count ? count : 0; i--;) {
		struct source_frame frame = *summary_frame_at(summary, &location, frames[i].part);
		if (shaper->options->shortens_names)
			frame.function = intern_keep(rewriting->text,
						     shaper_shown_name(shaper, frames[i].name));
		if (!frame.function || !ARRAY_PUSH(&rewriting->shaped.frames, frame))
			return NO_INDEX;
	}
	location.frame_count = MIN(location.frame_count, count);
	location.is_all_inlined = frames->part;
	return push_location(&rewriting->shaped, location);
}

/* Where the number of the location that `key` describes is kept. It is NO_INDEX at first. */
static uint32_t *find_part(struct rewriting *rewriting, const void *key, size_t size)
{
	uint32_t part = intern_add(&rewriting->parts, key, size);
	if (part == rewriting->part_numbers.count &&
	    !ARRAY_PUSH(&rewriting->part_numbers, NO_INDEX))
		return NULL;
	return part == NO_INDEX ? NULL : &rewriting->part_numbers.items[part];
}

/* The frames are some of those of one location. */
static uint32_t add_location(struct rewriting *rewriting, const struct shaped_frame *frames,
			     uint32_t count)
{
	const uint32_t *start = &rewriting->source.names.starts[frames->place];
	if (count == start[1] - start[0]) {
		uint32_t *known = &rewriting->whole_locations[frames->place];
		if (!*known)
			*known = 1 + copy_location(rewriting, frames, count);
		return *known - 1;
	}
	uint32_t *number = find_part(rewriting, frames, count * sizeof *frames);
	if (number && *number == NO_INDEX)
		*number = copy_location(rewriting, frames, count);
	return number ? *number : NO_INDEX;
}

/* No list of frames is as short as this key. */
static uint32_t add_thread_location(struct rewriting *rewriting, const char *comm)
{
	if (rewriting->source.shaper.options->omits_thread_names)
		comm = HIDDEN_FRAMES_NAME;
	uint32_t *number = find_part(rewriting, (const void *)&comm, sizeof comm);
	struct summary_location location = { LOCATION_THREAD, .module = NO_INDEX,
					     .frame_count = 1 };
	if (number && *number == NO_INDEX &&
	    ARRAY_PUSH(&rewriting->shaped.frames, (struct source_frame){ thread_name_of(comm) }))
		*number = push_location(&rewriting->shaped, location);
	return number ? *number : NO_INDEX;
}

static bool store_stack(struct rewriting *rewriting, const char *comm, struct summary_row *row,
			struct error *err)
{
	const struct shaped_frame *frames = rewriting->source.shaper.stack.items;
	size_t count = rewriting->source.shaper.stack.count, kept = 0;
	if (!ARRAY_RESERVE(&rewriting->locations, count + 1))
		return FAIL_MEMORY(err);
	uint32_t *locations = rewriting->locations.items;
	for (size_t first = 0, end = 1; first < count; first = end++) {
		while (end < count && frames[end].place == frames[first].place &&
		       frames[end].part > frames[end - 1].part)
			end++;
		locations[kept] = add_location(rewriting, &frames[first], (uint32_t)(end - first));
		if (locations[kept++] == NO_INDEX)
			return FAIL_MEMORY(err);
	}
	if ((row->leaf = kept ? locations[--kept] : add_thread_location(rewriting, comm)) ==
	    NO_INDEX)
		return FAIL_MEMORY(err);
	row->callers = stack_table_add_callers(&rewriting->builder.stacks,
					       (struct location_list){ locations, kept }, err);
	return row->callers != NO_INDEX;
}

static bool rewrite_row(struct rewriting *rewriting, struct summary *summary,
			const struct summary_row *row, const struct row_watcher *watcher,
			struct error *err)
{
	struct shaper *shaper = &rewriting->source.shaper;
	const char *comm = summary->threads.items[row->thread].comm;
	if (!load_stack(&rewriting->source, row))
		return FAIL_MEMORY(err);
	if (!shaper_select(shaper)) {
		summary->events.items[row->event].samples -= row->samples;
		summary->events.items[row->event].weight -= row->weight;
		return true;
	}
	if (shaper->common)
		shaper_drop_rare(shaper, comm);
	struct summary_row shaped = *row;
	return store_stack(rewriting, comm, &shaped, err) &&
	       (!watcher || watcher->see(watcher->context, row, &shaped) || FAIL_MEMORY(err)) &&
	       row_table_add(&rewriting->builder.rows, &shaped, NULL, 1, err);
}

static void swap_stacks(struct summary *summary, struct summary *shaped)
{
	struct summary old = *summary;
	summary->frames = shaped->frames;
	summary->locations = shaped->locations;
	summary->callers = shaped->callers;
	summary->rows = shaped->rows;
	shaped->frames = old.frames;
	shaped->locations = old.locations;
	shaped->callers = old.callers;
	shaped->rows = old.rows;
	arena_absorb(&summary->memory, &shaped->memory);
}

static bool rewrite(struct summary *summary, struct shaper shaper,
		    const struct row_watcher *watcher, struct pattern_uses *uses, struct error *err)
{
	SCOPED(rewriting)
	struct rewriting rewriting = { { summary, shaper }, .text = &summary->text };
	rewriting.builder.summary = &rewriting.shaped;
	rewriting.whole_locations = array_new_table(summary->locations.count + 1, sizeof(uint32_t));
	bool ok = (rewriting.whole_locations || FAIL_MEMORY(err)) &&
		  name_frames(&rewriting.source, err);
	for (size_t i = 0; ok && i < summary->rows.count; i++)
		ok = rewrite_row(&rewriting, summary, &summary->rows.items[i], watcher, err);
	if (!ok || !summary_builder_finish(&rewriting.builder, err))
		return false;
	swap_stacks(summary, &rewriting.shaped);
	pattern_uses_add(uses, rewriting.source.shaper.uses);
	return true;
}

bool summaries_shape(struct summary *const *summaries, size_t count,
		     const struct shape_options *options, const struct row_watcher *watcher,
		     const struct notifier *notifier, struct error *err)
{
	if (!shape_is_set(options))
		return true;
	struct common_frames common = { 0 };
	struct shaper shaper = { options, options->least_share ? &common : NULL };
	struct pattern_uses uses = { 0 };
	bool ok = !shaper.common || summaries_find_common(summaries, count, options, &common, err);
	for (size_t i = 0; ok && i < count; i++)
		ok = rewrite(summaries[i], shaper, watcher, &uses, err);
	common_frames_free(&common);
	if (ok)
		shape_warn_of_patterns(options, uses, notifier);
	return ok;
}
