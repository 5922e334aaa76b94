#include "profile/shaper.h"

#include "profile/short_name.h"

#include <stdlib.h>

const char *pattern_flag(enum pattern_role role)
{
	static const char *const flags[] = { "--focus", "--ignore", "--show", "--hide" };
	return flags[role];
}

void shape_options_free(struct shape_options *options)
{
	for (size_t i = 0; i < options->patterns.count; i++) {
		regfree(options->patterns.items[i].compiled);
		free(options->patterns.items[i].compiled);
	}
	free(options->patterns.items);
}

bool shape_add_pattern(struct shape_options *options, enum pattern_role role, const char *text,
		       struct error *err)
{
	regex_t *compiled = ARRAY_RESERVE(&options->patterns, options->patterns.count + 1)
				    ? malloc(sizeof *compiled)
				    : NULL;
	int fault = compiled ? regcomp(compiled, text, REG_EXTENDED | REG_NOSUB) : REG_ESPACE;
	if (!fault) {
		options->patterns.items[options->patterns.count++] =
			(struct frame_pattern){ role, text, compiled };
		return true;
	}
	if (fault == REG_ESPACE) {
		error_set_no_memory(err);
	} else {
		char why[200];
		regerror(fault, compiled, why, sizeof why);
		error_set(err, STATUS_USAGE, NO_OFFSET, "%s '%s' is no regular expression: %s",
			  pattern_flag(role), text, why);
		error_hint(err, "put a \\ before each of ( ) [ { + * ? that stands for itself");
	}
	free(compiled);
	return false;
}

static const char *advice_on_miss(const char *pattern)
{
	if (strstr(pattern, ELLIPSIS))
		return "\na pattern is sought in whole names, so write .* for each " ELLIPSIS;
	return strpbrk(pattern, "([+*") ? "\nit is a regular expression: ( [ + and * stand for "
					  "themselves only after a \\"
					: "";
}

void shape_warn_of_patterns(const struct shape_options *options, struct pattern_uses uses,
			    const struct notifier *notifier)
{
	for (size_t i = 0; i < MIN(options->patterns.count, 64); i++) {
		struct frame_pattern pattern = options->patterns.items[i];
		if (uses.are_names & BIT(i))
			notify(notifier, NOTICE_WARNING,
			       "%s '%s' matches every name with any one of those letters\n"
			       "for the frame of that name, put a \\ before its [ and any +",
			       pattern_flag(pattern.role), pattern.text);
		else if (!(uses.matched & BIT(i)))
			notify(notifier, NOTICE_WARNING, "%s '%s' matches no frame%s",
			       pattern_flag(pattern.role), pattern.text,
			       advice_on_miss(pattern.text));
	}
}

void common_frames_free(struct common_frames *common)
{
	intern_free(&common->names);
	children_free(&common->children);
	free(common->is_common.items);
}

void shaper_free(struct shaper *shaper)
{
	intern_free(&shaper->whole);
	intern_free(&shaper->shown);
	free(shaper->names.items);
	free(shaper->stack.items);
	buffer_free(&shaper->text);
}

static unsigned roles_in_use(const struct shape_options *options)
{
	unsigned roles = 0;
	for (size_t i = 0; i < options->patterns.count; i++)
		roles |= 1U << options->patterns.items[i].role;
	return roles;
}

uint32_t shaper_add_name(struct shaper *shaper, const char *name, bool is_marker)
{
	const struct shape_options *options = shaper->options;
	uint32_t number = intern_add_text(&shaper->whole, name);
	if (number != shaper->names.count)
		return number;

	unsigned roles = 0;
	for (size_t i = 0; i < options->patterns.count; i++) {
		struct frame_pattern pattern = options->patterns.items[i];
		int result = regexec(pattern.compiled, name, 0, NULL, 0);
		if (result && result != REG_NOMATCH)
			return NO_INDEX;
		uint64_t bit = i < 64 ? BIT(i) : 0;
		roles |= result ? 0 : 1U << pattern.role;
		shaper->uses.matched |= result ? 0 : bit;
		shaper->uses.are_names |= name[0] == '[' && !strcmp(name, pattern.text) ? bit : 0;
	}
	if (options->shortens_names) {
		shaper->text.size = 0;
		name_append_short(&shaper->text, name);
		name = buffer_text(&shaper->text);
	}
	bool is_unshown = roles_in_use(options) & ~roles & 1U << PATTERN_SHOW;
	struct shaped_name shaped = {
		.shown = intern_add_text(&shaper->shown, name),
		.common = shaper->common ? intern_find(&shaper->common->names, name, strlen(name))
					 : NO_INDEX,
		.roles = (uint8_t)roles,
		.is_marker = is_marker,
		.is_hidden = !is_marker && (is_unshown || roles & 1U << PATTERN_HIDE),
	};
	return !shaper->text.failed && shaped.shown != NO_INDEX &&
			       ARRAY_PUSH(&shaper->names, shaped)
		       ? number
		       : NO_INDEX;
}

bool shaper_select(struct shaper *shaper)
{
	const struct shape_options *options = shaper->options;
	if (!options->patterns.count && !options->collapses_recursion)
		return true;
	struct shaped_frame *frames = shaper->stack.items;
	unsigned roles = 0;
	size_t kept = 0;
	for (size_t i = 0; i < shaper->stack.count; i++) {
		const struct shaped_name *name = &shaper->names.items[frames[i].name];
		roles |= name->roles;
		if (name->is_hidden)
			continue;
		kept -= options->collapses_recursion && kept &&
			frames[kept - 1].name == frames[i].name;
		frames[kept++] = frames[i];
	}
	shaper->stack.count = kept;
	return !(roles & 1U << PATTERN_IGNORE) &&
	       !(roles_in_use(options) & ~roles & 1U << PATTERN_FOCUS);
}

static uint32_t common_child(const struct common_frames *common, uint32_t parent, uint32_t name)
{
	return name == NO_INDEX ? NO_INDEX : children_find(&common->children, parent, name);
}

void shaper_drop_rare(struct shaper *shaper, const char *comm)
{
	const struct common_frames *common = shaper->common;
	const char *root = shape_root_of(shaper->options, comm);
	uint32_t node =
		common_child(common, NO_INDEX, intern_find(&common->names, root, strlen(root)));
	size_t kept = 0;
	for (size_t i = 0; i < shaper->stack.count; i++) {
		const struct shaped_name *name = &shaper->names.items[shaper->stack.items[i].name];
		if (node != NO_INDEX)
			node = common_child(common, node, name->common);
		if (node != NO_INDEX && !common->is_common.items[node])
			node = NO_INDEX;
		if (node != NO_INDEX || name->is_marker)
			shaper->stack.items[kept++] = shaper->stack.items[i];
	}
	shaper->stack.count = kept;
}
