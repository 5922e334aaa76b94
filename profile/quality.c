#include "profile/quality.h"

#include <stdlib.h>

enum flaw {
	FLAW_CUT = 1,
	FLAW_UNNAMED = 2,
	FLAW_UNMAPPED = 4,
};

struct location_flaws {
	unsigned flaws;
	uint32_t trouble; /* an index in the quality's modules, or NO_INDEX */
};

/* The troubled modules of a stack, as a list that shares its tail with those of its callers. */
struct trouble_link {
	uint32_t trouble, next;
	uint64_t samples;
};

struct stack_flaws {
	unsigned flaws;
	uint32_t troubles; /* the first link, or NO_INDEX */
};

struct assessment {
	struct quality *quality;
	struct intern troubles;
	ARRAY(struct location_flaws) locations;
	ARRAY(struct stack_flaws) stacks;
	ARRAY(struct trouble_link) links;
};

void quality_free(struct quality *quality)
{
	free(quality->modules.items);
}

static uint32_t add_trouble(struct assessment *assessment, const char *path, struct notice problem)
{
	struct quality *quality = assessment->quality;
	uint64_t key[] = { hash_bytes(path, strlen(path), 0),
			   hash_bytes(problem.text, strlen(problem.text), 0) };
	uint32_t trouble = intern_add(&assessment->troubles, key, sizeof key);
	if (trouble == quality->modules.count &&
	    !ARRAY_PUSH(&quality->modules, (struct troubled_module){ path, problem, 0 }))
		return NO_INDEX;
	return trouble;
}

static bool assess_location(struct assessment *assessment, const struct summary_location *location,
			    struct module *module)
{
	struct location_flaws found = { 0, NO_INDEX };
	if (location->kind == LOCATION_TRUNCATED)
		found.flaws = FLAW_CUT;
	else if (!location->frame_count)
		found.flaws = FLAW_UNNAMED;
	if (!module && location->kind == LOCATION_USER)
		found.flaws |= FLAW_UNMAPPED;

	struct notice problem = module ? module_problem(module) : (struct notice){ 0 };
	const char *path = module ? module_info(module)->path : "[kernel]";
	if (!module && location->kind == LOCATION_KERNEL)
		problem = (struct notice){
			.text = "the recording maps no kernel code at these addresses",
			.remedy = "record with the right to see kernel addresses (kptr_restrict)",
		};
	if (problem.text && (notice_is(&problem, PROBLEM_UNVERIFIED) || !location->frame_count) &&
	    (found.trouble = add_trouble(assessment, path, problem)) == NO_INDEX)
		return false;
	return ARRAY_PUSH(&assessment->locations, found);
}

static bool assess_stack(struct assessment *assessment, struct stack_node node)
{
	struct stack_flaws found = { 0, NO_INDEX };
	if (node.parent < assessment->stacks.count)
		found = assessment->stacks.items[node.parent];
	if (node.location >= assessment->locations.count)
		return false;
	struct location_flaws own = assessment->locations.items[node.location];
	found.flaws |= own.flaws;

	uint32_t link = own.trouble == NO_INDEX ? NO_INDEX : found.troubles;
	while (link < assessment->links.count &&
	       assessment->links.items[link].trouble != own.trouble)
		link = assessment->links.items[link].next;
	if (own.trouble != NO_INDEX && link == NO_INDEX) {
		if (!ARRAY_PUSH(&assessment->links,
				(struct trouble_link){ own.trouble, found.troubles, 0 }))
			return false;
		found.troubles = (uint32_t)assessment->links.count - 1;
	}
	return ARRAY_PUSH(&assessment->stacks, found);
}

static void count_samples(struct assessment *assessment, const struct summary *summary)
{
	struct quality *quality = assessment->quality;
	struct trouble_link *links = assessment->links.items;
	for (size_t i = 0; assessment->stacks.count && i < summary->rows.count; i++) {
		const struct summary_row *row = &summary->rows.items[i];
		struct stack_flaws found = assessment->stacks.items[row->stack];
		quality->samples += row->samples;
		quality->cut += found.flaws & FLAW_CUT ? row->samples : 0;
		quality->unnamed += found.flaws & FLAW_UNNAMED ? row->samples : 0;
		quality->unmapped += found.flaws & FLAW_UNMAPPED ? row->samples : 0;
		if (found.troubles < assessment->links.count)
			links[found.troubles].samples += row->samples;
	}
	for (size_t i = assessment->links.count; i--;) {
		quality->modules.items[links[i].trouble].samples += links[i].samples;
		if (links[i].next != NO_INDEX)
			links[links[i].next].samples += links[i].samples;
	}
}

static int most_samples_first(const void *left, const void *right)
{
	const struct troubled_module *a = left, *b = right;
	if (a->samples != b->samples)
		return a->samples > b->samples ? -1 : 1;
	int by_path = strcmp(a->path, b->path);
	return by_path ? by_path : strcmp(a->problem.text, b->problem.text);
}

bool quality_assess(const struct naming *naming, struct quality *quality, struct error *err)
{
	const struct summary *summary = naming->index->summary;
	struct assessment assessment = { .quality = quality };
	bool ok = ARRAY_RESERVE(&assessment.stacks, summary->stacks.count);
	for (size_t i = 0; ok && i < summary->locations.count; i++)
		ok = assess_location(&assessment, &summary->locations.items[i],
				     naming->origin.items[i]);
	for (size_t i = 0; ok && i < summary->stacks.count; i++)
		ok = assess_stack(&assessment, summary->stacks.items[i]);
	if (ok)
		count_samples(&assessment, summary);
	if (ok && quality->modules.count)
		qsort(quality->modules.items, quality->modules.count,
		      sizeof *quality->modules.items, most_samples_first);
	while (quality->modules.count &&
	       !quality->modules.items[quality->modules.count - 1].samples)
		quality->modules.count--;

	intern_free(&assessment.troubles);
	free(assessment.locations.items);
	free(assessment.stacks.items);
	free(assessment.links.items);
	return ok || FAIL_MEMORY(err);
}
