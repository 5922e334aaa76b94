/* input: what every converting job is told about its recordings. */
#pragma once

#include "base/parallel.h"
#include "convert/label.h"
#include "profile/filter.h"
#include "reader/reader.h"
#include "symbols/module_set.h"

struct input_options {
	const char *const *paths;
	size_t path_count;
	bool is_one_of_several; /* so messages name even a single recording */
	const char *member;
	bool salvage;
	struct sample_filter filter;
	struct symbol_options symbols;
	const struct label *labels;
	size_t label_count;
	unsigned jobs; /* 0 for all available CPUs */
	const struct notifier *notifier;
};

static inline struct reader_options input_reader_options(const struct input_options *input,
							 size_t index)
{
	return (struct reader_options){ .path = input->paths[index],
					.member = input->member,
					.salvage = input->salvage,
					.notifier = input->notifier };
}

static inline const char *input_name(const struct input_options *input, size_t index)
{
	return strcmp(input->paths[index], "-") != 0 ? input->paths[index] : "standard input";
}

static inline unsigned input_jobs(const struct input_options *input)
{
	return parallel_affordable(input->jobs ? input->jobs : parallel_available());
}
