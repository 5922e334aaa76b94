#include "convert/html_source.h"

#include "base/json.h"

#include <stdio.h>
#include <stdlib.h>

enum {
	CONTEXT_LINES = 3,
};

void drop_html_sources(struct html_sources *sources)
{
	for (size_t i = 0; i < sources->count; i++) {
		drop_source_file(&sources->items[i].file);
		free(sources->items[i].sampled.items);
	}
	free(sources->items);
	intern_free(&sources->paths);
}

static void put_lines(struct buffer *json, const struct html_source *source)
{
	uint32_t count = (uint32_t)source->file.starts.count;
	bool *is_shown = calloc(count + 1, sizeof *is_shown);
	json->failed |= !is_shown;
	for (size_t i = 0; is_shown && i < source->sampled.count; i++) {
		uint64_t line = source->sampled.items[i], last = MIN(line + CONTEXT_LINES, count);
		for (line -= MIN(line, CONTEXT_LINES); line <= last; line++)
			is_shown[line] = true;
	}
	for (uint32_t line = 1; is_shown && line <= count; line++) {
		if (!is_shown[line])
			continue;
		char key[16];
		snprintf(key, sizeof key, "%u", line);
		json_put_text(json, key, source_file_line(&source->file, line));
	}
	free(is_shown);
}

static void put_source(struct buffer *json, const struct html_source *source)
{
	json_open_object(json, NULL);
	if (source->file.state != SOURCE_READ)
		json_put_text(json, "problem", source_state_text(source->file.state));
	json_open_object(json, "lines");
	if (source_file_was_read(&source->file))
		put_lines(json, source);
	json_close_object(json);
	json_close_object(json);
}

void html_put_sources(struct buffer *json, const struct html_sources *sources,
		      const struct intern *files)
{
	json_open_array(json, "sources");
	for (size_t i = 0; i < files->entries.count; i++) {
		struct bytes path = files->entries.items[i];
		uint32_t found = intern_find(&sources->paths, path.data, path.size);
		if (found == NO_INDEX)
			json_put_null(json, NULL);
		else
			put_source(json, &sources->items[found]);
	}
	json_close_array(json);
}
