/* input: what every converting job is told about its recordings, and how it opens one. */
#pragma once

#include "base/parallel.h"
#include "convert/label.h"
#include "profile/census.h"
#include "profile/filter.h"
#include "profile/shaper.h"
#include "reader/reader.h"
#include "symbols/find/source_file.h"
#include "symbols/module_set.h"

struct input_options {
	const char *const *paths;
	size_t path_count;
	bool is_one_of_several; /* so messages name even a single recording */
	const int *copy;	/* of a lone path: see reader_options */
	bool skips_samples;	/* reads only what reader_open() does */
	bool needs_census;	/* so one recording is read even if all are outside the range */
	const char *member;
	bool salvage;
	struct sample_filter filter;
	struct shape_options shape;
	struct symbol_options symbols;
	struct source_search sources;
	struct code_files *code_files; /* if set, summarize() uses its images and adds to it */
	const struct label *labels;
	size_t label_count;
	unsigned jobs; /* 0 for all available CPUs */
	const struct notifier *notifier;
};

static inline struct reader_options input_reader_options(const struct input_options *input,
							 size_t index)
{
	return (struct reader_options){ .path = input->paths[index],
					.copy = input->copy,
					.member = input->member,
					.salvage = input->salvage,
					.notifier = input->notifier };
}

static inline const char *input_name_of(const char *path)
{
	return strcmp(path, "-") != 0 ? path : "standard input";
}

static inline const char *input_name(const struct input_options *input, size_t index)
{
	return input_name_of(input->paths[index]);
}

static inline unsigned input_jobs(const struct input_options *input)
{
	return parallel_affordable(input->jobs ? input->jobs : parallel_available());
}

/* True also for a path that leads nowhere. */
bool input_can_be_read_twice(const char *path);

/*
 * The time of the recordings, for source_build_time(): `start_wall_ns` of their summary, or where
 * that is 0, when the oldest was last written. 0 when unknown.
 */
uint64_t input_recorded_ns(const struct input_options *input, uint64_t start_wall_ns);

/* One recording with its modules. Zeroed to start with, and not to be moved once open. */
struct opened_input {
	const struct input_options *input;
	const char *name; /* for messages */
	struct reader_options reader_options;
	struct reader *reader;
	const struct recording *recording;
	struct module_set *modules;
	struct image_cache *own_images;
};

/* With a NULL `images` it makes its own. Drop it also after a failure. */
MUST_CHECK bool input_open(struct opened_input *opened, const struct input_options *input,
			   struct reader_options options, struct image_cache *images,
			   struct error *err);

/* Also for SCOPED(opened_input). */
void drop_opened_input(struct opened_input *opened);

/* A recording that then turns out to lack it has given only running time, and must not count. */
bool input_asks_for_wall(const struct input_options *input);

/* Once it has been read: fails if the filter names an event that the recording does not have. */
MUST_CHECK bool input_has_chosen_event(const struct opened_input *opened,
				       const struct census *census, struct error *err);
