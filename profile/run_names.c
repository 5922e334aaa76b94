#include "profile/run_names.h"

#include "base/pointer_cache.h"
#include "base/scoped.h"
#include "base/text.h"
#include "profile/stable_name.h"

/* A set of sides has a bit for each. */
enum {
	ON_BASE = 1 << SIDE_BASE,
	ON_NEW = 1 << SIDE_NEW,
	ON_BOTH = ON_BASE | ON_NEW,
};

/* The modules of one name. */
struct namesakes {
	const char *name;
	struct build_id build_id;	  /* of the first */
	unsigned same_build, other_build; /* the sides that have that one, and another */
	unsigned named, unnamed;	  /* those that have such code in it */
	bool is_go;
};

struct sided_names {
	struct intern keys;
	ARRAY(unsigned);
};

struct matcher {
	struct runs *runs;
	struct intern module_names;
	ARRAY(struct namesakes) modules;
	unsigned lone_modules; /* the sides with unnamed code in a module that the other lacks */
	struct sided_names scripted;  /* functions whose names hold their place */
	struct sided_names placeless; /* the same without it: the sides that alone have a place */
	struct pointer_cache stable_names; /* by the old name, which each run has its own copy of */
	struct buffer text;
};

static void drop_matcher(struct matcher *matcher)
{
	intern_free(&matcher->module_names);
	free(matcher->modules.items);
	intern_free(&matcher->scripted.keys);
	free(matcher->scripted.items);
	intern_free(&matcher->placeless.keys);
	free(matcher->placeless.items);
	free(matcher->stable_names.slots);
	buffer_free(&matcher->text);
}

/* Every step is false when memory runs out. */
typedef bool location_step(struct matcher *matcher, struct run *run,
			   struct summary_location *location);

static bool visit_locations(struct matcher *matcher, location_step *step)
{
	for (size_t i = 0; i < matcher->runs->count; i++) {
		struct run *run = &matcher->runs->items[i];
		for (size_t j = 0; j < run->summary.locations.count; j++) {
			struct summary_location *location = &run->summary.locations.items[j];
			if (location->module != NO_INDEX && !step(matcher, run, location))
				return false;
		}
	}
	return true;
}

/* NULL when memory runs out. */
static struct namesakes *namesakes_of(struct matcher *matcher, const struct run *run,
				      const struct summary_location *location)
{
	const struct summary_module *module = &run->summary.modules.items[location->module];
	/* The name of a JIT's module holds a pid. */
	const char *name = location->kind == LOCATION_JIT ? "[jit]" : module->name;
	uint32_t index = intern_add_text(&matcher->module_names, name);
	if (index == matcher->modules.count &&
	    !ARRAY_PUSH(&matcher->modules, (struct namesakes){ name, module->build_id }))
		return NULL;
	return index < matcher->modules.count ? &matcher->modules.items[index] : NULL;
}

static bool survey_module(struct matcher *matcher, struct run *run,
			  struct summary_location *location)
{
	struct namesakes *known = namesakes_of(matcher, run, location);
	if (!known)
		return false;
	const struct summary *summary = &run->summary;
	struct build_id id = summary->modules.items[location->module].build_id;
	bool is_same = id.size == known->build_id.size &&
		       !memcmp(id.bytes, known->build_id.bytes, id.size);
	*(is_same ? &known->same_build : &known->other_build) |= 1U << run->side;
	*(location->frame_count ? &known->named : &known->unnamed) |= 1U << run->side;
	known->is_go |=
		location->frame_count &&
		text_starts_with(summary->frames.items[location->first_frame].function, "runtime.");
	return true;
}

static bool add_sides(struct sided_names *names, const char *name, unsigned sides)
{
	uint32_t index = intern_add_text(&names->keys, name);
	if ((index == names->count && !ARRAY_PUSH(names, 0)) || index >= names->count)
		return false;
	names->items[index] |= sides;
	return true;
}

/* Gives the frame the name that `text` holds. */
static bool rename_frame(struct matcher *matcher, struct run *run, struct source_frame *frame)
{
	const char *name = buffer_text(&matcher->text);
	if (!matcher->text.failed && strcmp(name, frame->function) != 0)
		frame->function = intern_keep(&run->summary.text, name);
	return !matcher->text.failed && frame->function;
}

static bool stabilize_frame(struct matcher *matcher, struct run *run, struct source_frame *frame,
			    bool is_go)
{
	struct pointer_slot *known = pointer_cache_slot(&matcher->stable_names, frame->function);
	if (known->key == frame->function) {
		frame->function = known->pointer;
		return true;
	}
	known->key = frame->function;
	matcher->text.size = 0;
	name_append_stable(&matcher->text, frame->function, is_go);
	if (!rename_frame(matcher, run, frame))
		return false;
	known->pointer = frame->function;
	return !name_append_placeless(&matcher->text, frame->function) ||
	       add_sides(&matcher->scripted, frame->function, 1U << run->side);
}

static bool stabilize_frames(struct matcher *matcher, struct run *run,
			     struct summary_location *location)
{
	const struct namesakes *known = namesakes_of(matcher, run, location);
	bool ok = known;
	for (uint32_t i = 0; ok && i < location->frame_count; i++)
		ok = stabilize_frame(matcher, run,
				     &run->summary.frames.items[location->first_frame + i],
				     known->is_go);
	return ok;
}

static bool find_lone_names(struct matcher *matcher)
{
	for (size_t i = 0; i < matcher->modules.count; i++) {
		const struct namesakes *known = &matcher->modules.items[i];
		if ((known->named | known->unnamed) != ON_BOTH)
			matcher->lone_modules |= known->unnamed;
	}
	for (uint32_t i = 0; i < matcher->scripted.count; i++) {
		matcher->text.size = 0;
		name_append_placeless(&matcher->text, intern_text(&matcher->scripted.keys, i));
		if (matcher->scripted.items[i] != ON_BOTH &&
		    !add_sides(&matcher->placeless, buffer_text(&matcher->text),
			       matcher->scripted.items[i]))
			return false;
	}
	return !matcher->text.failed;
}

/* Where each side has a function at a place of its own, it has moved with an edit or a checkout. */
static bool join_moved_frames(struct matcher *matcher, struct run *run,
			      struct summary_location *location)
{
	struct buffer *text = &matcher->text;
	for (uint32_t i = 0; matcher->placeless.count && i < location->frame_count; i++) {
		struct source_frame *frame = &run->summary.frames.items[location->first_frame + i];
		text->size = 0;
		if (!name_append_placeless(text, frame->function))
			continue;
		if (text->failed)
			return false;
		uint32_t index = intern_find(&matcher->placeless.keys, text->data, text->size);
		if (index != NO_INDEX && matcher->placeless.items[index] == ON_BOTH &&
		    !rename_frame(matcher, run, frame))
			return false;
	}
	return true;
}

/* Stripping keeps the build id, so both sides must also have or lack names alike. */
static bool has_same_addresses(const struct namesakes *known)
{
	return known->build_id.size && !known->other_build && known->unnamed == ON_BOTH &&
	       (!known->named || known->named == ON_BOTH);
}

static bool join_unnamed(struct matcher *matcher, struct run *run,
			 struct summary_location *location)
{
	if (location->frame_count)
		return true;
	const struct namesakes *known = namesakes_of(matcher, run, location);
	if (!known || has_same_addresses(known))
		return known;
	location->function_address = 0;
	/* A module that only one side has may be one of the other's, under another name. */
	bool is_lone = (known->named | known->unnamed) != ON_BOTH;
	struct summary *summary = &run->summary;
	struct summary_module module = summary->modules.items[location->module];
	const char *name = is_lone && matcher->lone_modules == ON_BOTH ? "[other modules]"
			   : location->kind == LOCATION_JIT	       ? known->name
								       : NULL;
	if (!name)
		return true;
	module.name = name;
	location->module = (uint32_t)summary->modules.count;
	return ARRAY_PUSH(&summary->modules, module);
}

bool runs_match_names(struct runs *runs, const char **mixed_module, struct error *err)
{
	SCOPED(matcher)
	struct matcher matcher = { runs, .stable_names = pointer_cache_for(SIZE_MAX) };
	if (!matcher.stable_names.slots || !visit_locations(&matcher, survey_module) ||
	    !visit_locations(&matcher, stabilize_frames) || !find_lone_names(&matcher) ||
	    !visit_locations(&matcher, join_moved_frames) ||
	    !visit_locations(&matcher, join_unnamed))
		return FAIL_MEMORY(err);
	*mixed_module = NULL;
	for (size_t i = 0; i < matcher.modules.count; i++) {
		const struct namesakes *known = &matcher.modules.items[i];
		if (known->build_id.size && known->same_build == ON_BOTH &&
		    known->other_build == ON_NEW &&
		    (!*mixed_module || strcmp(known->name, *mixed_module) < 0))
			*mixed_module = known->name;
	}
	return true;
}
