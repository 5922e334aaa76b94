#include "profile/listing.h"

#include "base/text.h"
#include "profile/short_name.h"
#include "symbols/disassembler.h"

#include <stdlib.h>

enum {
	MOST_BLOCKS = 4096, /* this and the next are for each module */
	MOST_CODE_BYTES = 2 << 20,
	BYTES_WITHOUT_TABLE = 32, /* after a sample in code whose extent is unknown */
};

void drop_listing(struct listing *listing)
{
	free(listing->blocks.items);
	free(listing->instructions.items);
	arena_free(&listing->texts);
}

bool listing_is_of_function(const struct annotation *annotation, const struct source_frame *frame,
			    struct buffer *scratch)
{
	if (!frame->function)
		return false;
	scratch->size = 0;
	name_append_short(scratch, frame->function);
	return !strcmp(frame->function, annotation->function->name) ||
	       !strcmp(buffer_text(scratch), annotation->function->name);
}

/* A location in the function. */
struct spot {
	uint32_t module, location;
};

/* The work on one module. */
struct lister {
	struct listing *listing;
	const struct annotation *annotation;
	uint32_t *keys; /* for annotation_weigh(): an instruction plus one, or 0 */
	const struct spot *spots;
	size_t spot_count;
	const struct code_file *file;

	ARRAY(struct code_range) ranges;
	struct machine_instructions code;
	struct source_frames frames;
	uint64_t *addresses;
	uint32_t *ends;
	struct buffer scratch;
};

static void drop_lister(struct lister *lister)
{
	free(lister->ranges.items);
	free(lister->code.items);
	free(lister->frames.items);
	free(lister->addresses);
	free(lister->ends);
	buffer_free(&lister->scratch);
}

static const struct summary_location *location_of(const struct lister *lister, size_t spot)
{
	return &lister->annotation->summary->locations.items[lister->spots[spot].location];
}

static int by_start(const void *left, const void *right)
{
	const struct code_range *a = left, *b = right;
	return (a->start > b->start) - (a->start < b->start);
}

/* Joins those that overlap, and leaves out those past the limits. */
static void settle_ranges(struct lister *lister)
{
	struct code_range *ranges = lister->ranges.items;
	size_t kept = 0;
	uint64_t bytes = 0;
	qsort(ranges, lister->ranges.count, sizeof *ranges, by_start);
	for (size_t i = 0; i < lister->ranges.count; i++) {
		bool joins = kept && ranges[i].start < ranges[kept - 1].end;
		uint64_t from = joins ? ranges[kept - 1].end : ranges[i].start;
		if (ranges[i].end <= from || ranges[i].end - from > MOST_CODE_BYTES - bytes ||
		    (!joins && kept == MOST_BLOCKS))
			continue;
		bytes += ranges[i].end - from;
		if (joins)
			ranges[kept - 1].end = ranges[i].end;
		else
			ranges[kept++] = ranges[i];
	}
	lister->ranges.count = kept;
}

static bool find_ranges(struct lister *lister, struct error *err)
{
	for (size_t i = 0; i < lister->spot_count; i++) {
		const struct summary_location *location = location_of(lister, i);
		struct code_range range;
		uint64_t address;
		if (!code_file_address(lister->file, location->offset, &address))
			continue;
		if (!code_file_function(lister->file, address, &range, err))
			return false;
		bool is_known =
			range.start < range.end && range.end - range.start <= MOST_CODE_BYTES;
		/* A sample is at the start of an instruction. A caller is only somewhere in one. */
		if (!is_known && !location->is_caller)
			range = (struct code_range){ address,
						     add_saturating(address, BYTES_WITHOUT_TABLE) };
		if ((is_known || !location->is_caller) && !ARRAY_PUSH(&lister->ranges, range))
			return FAIL_MEMORY(err);
	}
	if (lister->ranges.count)
		settle_ranges(lister);
	return lister->ranges.count ||
	       FAIL(err, STATUS_UNSUPPORTED, "nothing in the file says where that code starts");
}

/* The frames of each instruction, and then of each one's target. */
static bool symbolize(struct lister *lister, struct error *err)
{
	size_t count = lister->code.count;
	if (!(lister->addresses = calloc(2 * count, sizeof *lister->addresses)) ||
	    !(lister->ends = calloc(2 * count, sizeof *lister->ends)))
		return FAIL_MEMORY(err);
	for (size_t i = 0; i < count; i++) {
		const struct machine_instruction *code = &lister->code.items[i];
		lister->addresses[i] = code->address;
		lister->addresses[count + i] = code->target ? code->target : code->address;
	}
	struct source_frames frames = { 0 };
	bool ok = code_file_symbolize(lister->file, lister->addresses, 2 * count, &frames,
				      lister->ends, err);
	lister->frames = frames;
	return ok;
}

static const char *outermost_name(const struct lister *lister, size_t index)
{
	uint32_t start = index ? lister->ends[index - 1] : 0, end = lister->ends[index];
	return end > start ? lister->frames.items[end - 1].function : NULL;
}

static bool add_instruction(struct lister *lister, size_t index, struct listed_block *block)
{
	const struct machine_instruction *code = &lister->code.items[index];
	struct listed_instruction listed = { code->address, code->text };
	if (code->target &&
	    (code->target <= block->range.start || code->target >= block->range.end))
		listed.target = outermost_name(lister, lister->code.count + index);
	for (uint32_t i = lister->ends[index]; i-- > (index ? lister->ends[index - 1] : 0);) {
		listed.source = lister->frames.items[i];
		listed.is_own |= listing_is_of_function(lister->annotation, &listed.source,
							&lister->scratch);
	}
	if (!block->count++)
		block->name = outermost_name(lister, index);
	return ARRAY_PUSH(&lister->listing->instructions, listed) && !lister->scratch.failed;
}

static bool add_blocks(struct lister *lister)
{
	struct listing *listing = lister->listing;
	for (size_t i = 0, next = 0; i < lister->ranges.count; i++) {
		struct listed_block block = { lister->spots->module, lister->ranges.items[i],
					      .is_host = true,
					      .first = listing->instructions.count };
		while (next < lister->code.count &&
		       lister->code.items[next].address < block.range.end)
			if (!add_instruction(lister, next++, &block))
				return false;
		if (!ARRAY_PUSH(&listing->blocks, block))
			return false;
	}
	return true;
}

static int holds_address(const void *key, const void *item)
{
	const uint64_t *address = key;
	const struct listed_block *block = item;
	return *address < block->range.start ? -1 : *address >= block->range.end;
}

static void place_spot(struct lister *lister, size_t spot)
{
	const struct annotation *annotation = lister->annotation;
	const struct summary_location *location = location_of(lister, spot);
	struct listing *listing = lister->listing;
	uint64_t address;
	if (!code_file_address(lister->file, location->offset, &address))
		return;
	struct listed_block *block = bsearch(
		&address, &listing->blocks.items[listing->blocks.count - lister->ranges.count],
		lister->ranges.count, sizeof *block, holds_address);
	if (!block || !block->count || address < listing->instructions.items[block->first].address)
		return;
	size_t low = block->first, high = low + block->count;
	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;
		*(listing->instructions.items[middle].address <= address ? &low : &high) = middle;
	}

	struct listed_instruction *listed = &listing->instructions.items[low];
	uint32_t index = lister->spots[spot].location, first = annotation->first[index];
	listed->is_own = true;
	if (!listed->source.file && location->frame_count) /* stored names may have the line */
		listed->source = annotation->summary->frames.items[location->first_frame];
	block->is_host &= first > annotation->frames.starts[index] || location->is_all_inlined;
	for (uint32_t i = first; i < annotation->frames.starts[index + 1]; i++)
		lister->keys[i] = (uint32_t)low + 1;
}

static bool list_module(struct lister *lister, const struct code_files *files,
			const struct notifier *notifier, struct error *err)
{
	if (lister->spots->module == NO_INDEX)
		return FAIL(err, STATUS_UNSUPPORTED, "no file holds such code");
	const struct summary_module *module =
		&lister->annotation->summary->modules.items[lister->spots->module];
	if (!(lister->file = code_files_find(files, module)))
		return FAIL_MEMORY(err);
	const struct notice *problem = &lister->file->problem;
	if (!lister->file->image) {
		error_set(err, STATUS_UNSUPPORTED, NO_OFFSET, "%s", problem->text);
		error_hint(err, "%s", problem->remedy ? problem->remedy : "");
		return false;
	}
	if (!find_ranges(lister, err) ||
	    !disassemble(lister->file, lister->ranges.items, lister->ranges.count, &lister->code,
			 &lister->listing->texts, err) ||
	    !symbolize(lister, err) || (!add_blocks(lister) && !FAIL_MEMORY(err)))
		return false;
	for (size_t i = 0; i < lister->spot_count; i++)
		place_spot(lister, i);
	if (problem->text)
		notify(notifier, NOTICE_WARNING,
		       "the instructions of %s may be those of another build: %s", module->path,
		       problem->text);
	return true;
}

static int by_module(const void *left, const void *right)
{
	const struct spot *a = left, *b = right;
	return pair_key(a->module, a->location) < pair_key(b->module, b->location) ? -1 : 1;
}

static void name_the_code(const struct annotation *annotation, uint32_t module, struct error *err)
{
	struct error cause = *err;
	error_set(err, cause.status, NO_OFFSET, "can't show the instructions of %.400s: %.1000s",
		  module == NO_INDEX ? annotation->function->name
				     : annotation->summary->modules.items[module].path,
		  cause.message);
	error_hint(err, "%s", cause.hint);
}

/* The last module's refusal is the error, if no module gave anything. */
static bool list_modules(struct lister all, const struct code_files *files,
			 const struct notifier *notifier, struct error *err)
{
	for (size_t first = 0, end = 0; first < all.spot_count; first = end) {
		while (end < all.spot_count && all.spots[end].module == all.spots[first].module)
			end++;
		struct lister lister = { all.listing, all.annotation, all.keys, all.spots + first,
					 end - first };
		bool ok = list_module(&lister, files, notifier, err);
		drop_lister(&lister);
		if (ok)
			continue;
		if (err->status != STATUS_UNSUPPORTED)
			return false;
		name_the_code(all.annotation, lister.spots->module, err);
		if (end == all.spot_count && !all.listing->blocks.count)
			return false;
		notify_of(notifier, &(struct notice){ err->message, err->hint[0] ? err->hint : NULL,
						      .level = NOTICE_WARNING });
	}
	return true;
}

static int heaviest_first(const void *left, const void *right)
{
	const struct listed_block *a = left, *b = right;
	return a->total != b->total ? (a->total > b->total ? -1 : 1) : a->first < b->first ? -1 : 1;
}

static bool weigh(struct listing *listing, const struct annotation *annotation,
		  const uint32_t *keys)
{
	struct own_and_total *weights =
		annotation_weigh(annotation, keys, listing->instructions.count + 1);
	if (!weights)
		return false;
	listing->unlisted = weights[0];
	size_t kept = 0;
	for (size_t i = 0; i < listing->blocks.count; i++) {
		struct listed_block block = listing->blocks.items[i];
		for (size_t j = block.first; j < block.first + block.count; j++) {
			listing->instructions.items[j].weight = weights[j + 1];
			listing->instructions.items[j].is_own |= !block.is_host;
			block.total = add_saturating(block.total, weights[j + 1].total);
		}
		if (block.total)
			listing->blocks.items[kept++] = block;
	}
	free(weights);
	if ((listing->blocks.count = kept))
		qsort(listing->blocks.items, kept, sizeof *listing->blocks.items, heaviest_first);
	return true;
}

/* The summary may have locations that only other events reach. False when memory runs out. */
static bool find_spots(const struct annotation *annotation, uint32_t *keys, struct spot *spots,
		       size_t *count)
{
	const struct summary *summary = annotation->summary;
	for (uint32_t i = 0; i < summary->locations.count; i++)
		for (uint32_t j = annotation->first[i]; j < annotation->frames.starts[i + 1]; j++)
			keys[j] = i;
	struct own_and_total *weights =
		annotation_weigh(annotation, keys, summary->locations.count);
	if (!weights)
		return false;
	for (uint32_t i = 0; i < summary->locations.count; i++)
		if (weights[i].total)
			spots[(*count)++] = (struct spot){ summary->locations.items[i].module, i };
	free(weights);
	memset(keys, 0, annotation->frames.count * sizeof *keys);
	qsort(spots, *count, sizeof *spots, by_module);
	return true;
}

bool listing_make(struct listing *listing, const struct annotation *annotation,
		  const struct code_files *files, const struct notifier *notifier,
		  struct error *err)
{
	struct spot *spots = calloc(annotation->summary->locations.count + 1, sizeof *spots);
	uint32_t *keys = calloc(annotation->frames.count + 1, sizeof *keys);
	struct lister all = { listing, annotation, keys, spots };
	bool ok = ((spots && keys && find_spots(annotation, keys, spots, &all.spot_count)) ||
		   FAIL_MEMORY(err)) &&
		  list_modules(all, files, notifier, err) &&
		  (weigh(listing, annotation, keys) || FAIL_MEMORY(err));
	free(spots);
	free(keys);
	return ok;
}
