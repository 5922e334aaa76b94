#include "convert/html_source.h"

#include "base/json.h"
#include "base/key_sort.h"

#include <stdio.h>
#include <stdlib.h>

enum {
	CONTEXT_LINES = 3,
};

/* Puts the lines around `line` that come after `*last`, and moves that on. */
static void put_lines(struct buffer *json, const struct annotated_source *source, uint32_t line,
		      uint32_t *last)
{
	const char *text;
	for (uint32_t at = MAX(line - MIN(line, CONTEXT_LINES + 1), *last) + 1;
	     line && at <= (uint64_t)line + CONTEXT_LINES &&
	     (text = annotated_source_line(source, at));
	     *last = at++) {
		char key[16];
		snprintf(key, sizeof key, "%u", at);
		json_put_text(json, key, text);
	}
}

static void put_source(struct buffer *json, const struct annotated_source *source,
		       const struct numbered_key *places, size_t count)
{
	json_open_object(json, NULL);
	if (source->file.state != SOURCE_READ)
		json_put_text(json, "problem", source_state_text(source->file.state));
	json_open_object(json, "lines");
	uint32_t last = 0;
	for (size_t i = 0; i < count; i++)
		put_lines(json, source, (uint32_t)places[i].key, &last);
	json_close_object(json);
	json_close_object(json);
}

void html_put_sources(struct buffer *json, const struct source_set *sources,
		      const struct sites *sites)
{
	size_t count = sites->all.entries.count;
	struct numbered_key *places = array_new_table(count + 1, sizeof *places);
	for (uint32_t i = 0; places && i < count; i++)
		places[i].key = pair_key(sites_at(sites, i)->file, sites_at(sites, i)->line);
	bool ok = places && key_sort(places, count);
	json->failed |= !ok;
	json_open_array(json, "sources");
	size_t end = 0;
	for (uint32_t file = 0; ok && file < sites->files.entries.count; file++) {
		size_t first = end;
		while (end < count && places[end].key >> 32 == file)
			end++;
		const struct annotated_source *source =
			source_set_find(sources, intern_text(&sites->files, file));
		if (source)
			put_source(json, source, places + first, end - first);
		else
			json_put_null(json, NULL);
	}
	json_close_array(json);
	free(places);
}
