#include "convert/html_sites.h"

#include "base/text.h"
#include "profile/ranking.h"
#include "profile/waiters.h"

#include <stdlib.h>

void sites_free(struct sites *sites)
{
	intern_free(&sites->names);
	intern_free(&sites->modules);
	intern_free(&sites->files);
	intern_free(&sites->all);
	buffer_free(&sites->text);
}

static uint32_t add_printable(struct sites *sites, struct intern *table, const char *text)
{
	sites->text.size = 0;
	text_append_printable(&sites->text, text, strlen(text));
	text = buffer_text(&sites->text);
	return sites->text.failed ? NO_INDEX : intern_add_text(table, text);
}

static uint32_t add_site(struct sites *sites, struct site site)
{
	/* The page keeps a kind in the three lowest bits of a name's number. */
	return site.name >= NO_INDEX >> 3 || site.module == NO_INDEX || site.file == NO_INDEX
		       ? NO_INDEX
		       : intern_add(&sites->all, &site, sizeof site);
}

uint32_t sites_add_thread(struct sites *sites, const char *comm)
{
	const char *name = thread_name_of(comm);
	struct site site = { .name = add_printable(sites, &sites->names, name),
			     .module = add_printable(sites, &sites->modules, HIDDEN_FRAMES_NAME),
			     .kind = FRAME_THREAD };
	return add_site(sites, site);
}

/* Replaces the location's labels with sites. `names` has the name of each label. */
static bool add_location(struct sites *sites, const struct summary *summary, uint32_t index,
			 const struct frame_labels *labels, const uint32_t *names,
			 struct location_labels *of_locations)
{
	const struct summary_location *location = &summary->locations.items[index];
	uint32_t *items = of_locations->items;
	uint32_t start = of_locations->starts[index], end = of_locations->starts[index + 1];
	uint32_t module = add_printable(
		sites, &sites->modules,
		ranking_module_of(summary, location, labels->items[items[start]].text));
	for (uint32_t i = start; i < end; i++) {
		const struct frame_label *label = &labels->items[items[i]];
		struct site site = { .name = names[items[i]],
				     .module = module,
				     .kind = (uint16_t)label->kind,
				     .only_waits =
					     sites->finds_waiters &&
					     frame_only_waits(summary, location, label->text) };
		const struct source_frame *frame = summary_frame_at(summary, location, i - start);
		if (frame && frame->file && frame->line) {
			site.file = intern_add_text(&sites->files, frame->file);
			site.line = frame->line;
		}
		if ((items[i] = add_site(sites, site)) == NO_INDEX)
			return false;
	}
	return true;
}

bool sites_add_locations(struct sites *sites, const struct summary *summary,
			 struct location_labels *of_locations, struct error *err)
{
	struct frame_labels labels = { 0 };
	uint32_t *names = NULL;
	bool ok = frame_labels_add_locations(&labels, summary, of_locations, err) &&
		  (names = calloc(labels.count + 1, sizeof *names));
	for (size_t i = 0; ok && i < labels.count; i++)
		names[i] = intern_add_text(&sites->names, labels.items[i].text);
	for (uint32_t i = 0; ok && i < summary->locations.count; i++)
		ok = add_location(sites, summary, i, &labels, names, of_locations);
	free(names);
	frame_labels_free(&labels);
	return ok || FAIL_MEMORY(err);
}
