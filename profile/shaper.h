/*
 * shaper: decides which samples and frames are shown, by the names of the frames alone.
 *
 * The steps are those of shape_options, in that order. A marker is never removed, and a thread's
 * name is no frame. One thread uses a shaper; several may share the options and the common frames.
 */
#pragma once

#include "base/buffer.h"
#include "base/children.h"
#include "base/intern.h"
#include "base/notice.h"

#include <regex.h>

enum pattern_role {
	PATTERN_FOCUS,	/* keep only the samples that have such a frame */
	PATTERN_IGNORE, /* drop them */
	PATTERN_SHOW,	/* keep only such frames */
	PATTERN_HIDE,	/* remove them */
	PATTERN_ROLES,
};

/* Such as "--focus". */
const char *pattern_flag(enum pattern_role role);

struct frame_pattern {
	enum pattern_role role;
	const char *text;
	regex_t *compiled;
};

#define WHOLE_SHARE UINT64_C(100000000000) /* a share is in billionths of a percent */

/* Zeroed changes nothing. Patterns of one role are alternatives. */
struct shape_options {
	ARRAY(struct frame_pattern) patterns;
	bool collapses_recursion;
	bool shortens_names;
	uint64_t least_share; /* of a frame in the call tree */

	/* What a view needs, and no flag sets. */
	bool has_tree_by_thread; /* that tree is one for each name of a thread, not one for all */
	bool weighs_samples;	 /* that share is of their number, not of their periods */
	bool omits_thread_names; /* a stack that loses all its frames is HIDDEN_FRAMES_NAME */
};

void shape_options_free(struct shape_options *options);

/* Borrows `text`. A wrong pattern is STATUS_USAGE. */
MUST_CHECK bool shape_add_pattern(struct shape_options *options, enum pattern_role role,
				  const char *text, struct error *err);

static inline bool shape_is_set(const struct shape_options *options)
{
	return options->patterns.count || options->collapses_recursion || options->shortens_names ||
	       options->least_share;
}

/* A bit for each of the first 64 patterns. */
struct pattern_uses {
	uint64_t matched;   /* some frame */
	uint64_t are_names; /* such as "[blocked]", which as a pattern stands for any of its letters
			     */
};

static inline void pattern_uses_add(struct pattern_uses *uses, struct pattern_uses more)
{
	*uses = (struct pattern_uses){ uses->matched | more.matched,
				       uses->are_names | more.are_names };
}

/* Warns of the patterns that can't have done what was meant. */
void shape_warn_of_patterns(const struct shape_options *options, struct pattern_uses uses,
			    const struct notifier *notifier);

/* What a frame's share is reckoned under. */
static inline const char *shape_root_of(const struct shape_options *options, const char *comm)
{
	return options->has_tree_by_thread ? comm : "";
}

/* The call tree, and which of its frames have the least share. */
struct common_frames {
	struct intern names; /* as shown */
	struct children children;
	ARRAY(bool) is_common; /* for each node */
};

void common_frames_free(struct common_frames *common);

struct shaped_name {
	uint32_t shown;	 /* in `shown` */
	uint32_t common; /* in the common frames' names, or NO_INDEX */
	uint8_t roles;	 /* a bit for each whose pattern it matches */
	bool is_marker, is_hidden;
};

/* One frame of the stack at hand. */
struct shaped_frame {
	uint32_t name;
	uint32_t place, part; /* the caller's own, to find the frame again */
};

/* Zeroed to start with, apart from the first two. */
struct shaper {
	const struct shape_options *options;
	const struct common_frames *common; /* complete before the first name, or NULL */
	struct intern whole, shown;
	ARRAY(struct shaped_name) names;
	struct pattern_uses uses;
	ARRAY(struct shaped_frame) stack; /* outermost first; the caller fills it */
	struct buffer text;
};

void shaper_free(struct shaper *shaper);

/* Numbers a frame's whole name. NO_INDEX when memory runs out. */
uint32_t shaper_add_name(struct shaper *shaper, const char *name, bool is_marker);

static inline const char *shaper_shown_name(const struct shaper *shaper, uint32_t name)
{
	return intern_text(&shaper->shown, shaper->names.items[name].shown);
}

/*
 * All steps but the least share: takes the hidden frames out of `stack`. False if the sample is
 * dropped. Of a run of one function, the innermost frame stays.
 */
bool shaper_select(struct shaper *shaper);

/* The last step, for a stack that has been through the others, in a thread with this name. */
void shaper_drop_rare(struct shaper *shaper, const char *comm);
