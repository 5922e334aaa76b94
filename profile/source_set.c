#include "profile/source_set.h"

#include <stdlib.h>

enum {
	MOST_BYTES = 256 << 20,
};

void drop_source_set(struct source_set *sources)
{
	for (size_t i = 0; i < sources->count; i++)
		drop_source_file(&sources->items[i].file);
	free(sources->items);
	intern_free(&sources->names);
}

struct annotated_source *source_set_find(const struct source_set *sources, const char *name)
{
	uint32_t number = name ? intern_find(&sources->names, name, strlen(name)) : NO_INDEX;
	return number < sources->count ? &sources->items[number] : NULL;
}

const char *annotated_source_line(const struct annotated_source *source, uint32_t line)
{
	return source && source->file.state > SOURCE_TOO_SHORT
		       ? source_file_line(&source->file, line)
		       : NULL;
}

struct gatherer {
	struct source_set *sources;
	const struct summary *summary;
	const struct source_search *search;
	uint64_t recorded_ns;
	struct module_time {
		bool is_known;
		struct build_time built;
	} * times; /* for each module; NULL if memory ran out */
};

static bool want(struct gatherer *gatherer, const char *name, uint32_t line, uint32_t module,
		 struct error *err)
{
	struct source_set *sources = gatherer->sources;
	if (!name || !line || module == NO_INDEX)
		return true;
	const struct summary_module *binary = &gatherer->summary->modules.items[module];
	if (!gatherer->times)
		return FAIL_MEMORY(err);
	struct module_time *time = &gatherer->times[module];
	if (!time->is_known && !source_build_time(gatherer->search, binary->path, &binary->build_id,
						  gatherer->recorded_ns, &time->built, err))
		return false;
	time->is_known = true;

	uint32_t number = intern_add_text(&sources->names, name);
	if (number == NO_INDEX ||
	    (number == sources->count && !ARRAY_PUSH(sources, (struct annotated_source){ name })))
		return FAIL_MEMORY(err);
	struct annotated_source *source = &sources->items[number];
	source->last_line = MAX(source->last_line, line);
	if (!source->built.ns || (time->built.ns && time->built.ns < source->built.ns))
		source->built = time->built;
	return true;
}

static struct gatherer start(struct source_set *sources, const struct summary *summary,
			     const struct source_search *search, uint64_t recorded_ns)
{
	return (struct gatherer){ sources, summary, search, recorded_ns,
				  calloc(summary->modules.count + 1, sizeof(struct module_time)) };
}

/* Reads the files that are wanted, if all is `ok` so far. */
static bool finish(struct gatherer *gatherer, bool ok, struct error *err)
{
	struct source_set *sources = gatherer->sources;
	size_t count = 0;
	for (size_t bytes = 0; ok && count < sources->count && bytes < MOST_BYTES; count++) {
		struct annotated_source *source = &sources->items[count];
		ok = source_file_read(&source->file, gatherer->search, source->name, source->built,
				      source->last_line, err);
		bytes += source->file.text.size + source->file.starts.count * sizeof(uint32_t);
	}
	sources->count = count;
	free(gatherer->times);
	return ok;
}

bool source_set_read_all(struct source_set *sources, const struct summary *summary,
			 const struct source_search *search, uint64_t recorded_ns,
			 struct error *err)
{
	struct gatherer gatherer = start(sources, summary, search, recorded_ns);
	bool ok = true;
	for (size_t i = 0; ok && i < summary->locations.count; i++) {
		const struct summary_location *location = &summary->locations.items[i];
		for (uint32_t j = 0; ok && j < location->frame_count; j++) {
			const struct source_frame *frame =
				&summary->frames.items[location->first_frame + j];
			ok = want(&gatherer, frame->file, frame->line, location->module, err);
		}
	}
	return finish(&gatherer, ok, err);
}

bool source_set_read(struct source_set *sources, const struct annotation *annotation,
		     const struct listing *listing, const struct source_search *search,
		     uint64_t recorded_ns, struct error *err)
{
	struct gatherer gatherer = start(sources, annotation->summary, search, recorded_ns);
	bool ok = true;
	for (size_t i = 0; ok && i < annotation->parts.count; i++) {
		const struct annotated_part *part = &annotation->parts.items[i];
		ok = want(&gatherer, part->file, part->lines[part->line_count - 1].line,
			  part->module, err);
	}
	for (size_t i = 0; ok && i < listing->blocks.count; i++) {
		const struct listed_block *block = &listing->blocks.items[i];
		for (size_t j = block->first; ok && j < block->first + block->count; j++) {
			const struct listed_instruction *listed = &listing->instructions.items[j];
			/* A host's lines are shown too, but only a sampled line can condemn a file.
			 */
			ok = want(&gatherer, listed->source.file,
				  listed->weight.total ? listed->source.line : 1, block->module,
				  err);
		}
	}
	return finish(&gatherer, ok, err);
}
