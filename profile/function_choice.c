#include "profile/function_choice.h"

#include "base/scoped.h"
#include "base/text.h"
#include "profile/short_name.h"

#include <ctype.h>

enum {
	MOST_CHOICES = 10,
	CHOICE_COLUMNS = 110,
};

/* The best first. */
enum fit {
	FIT_WHOLE,
	FIT_SHORT,
	FIT_BARE,
	FIT_LAST_WORDS, /* "push_back" in "std::vector::push_back" */
	FIT_PART,
	FIT_PART_OF_ARGUMENTS,
	FIT_NONE,
};

struct chooser {
	const char *typed;
	struct buffer bare_typed; /* empty if what was typed has template arguments */
	struct buffer short_typed;
	struct buffer form;
};

static void drop_chooser(struct chooser *chooser)
{
	buffer_free(&chooser->bare_typed);
	buffer_free(&chooser->short_typed);
	buffer_free(&chooser->form);
}

static const char *form_of(struct chooser *chooser, void (*append)(struct buffer *, const char *),
			   const char *name)
{
	chooser->form.size = 0;
	append(&chooser->form, name);
	return buffer_text(&chooser->form);
}

static bool is_in_word(char letter)
{
	return isalnum((unsigned char)letter) || letter == '_';
}

static bool has_last_words(const char *name, const char *words)
{
	for (const char *at = name; (at = strstr(at, words)); at++) {
		const char *after = at + strlen(words);
		if ((at == name || !is_in_word(at[-1])) && !is_in_word(*after) &&
		    !text_starts_with(after, "::"))
			return true;
	}
	return false;
}

static enum fit fit_of(struct chooser *chooser, const char *name)
{
	if (!strcmp(name, chooser->typed))
		return FIT_WHOLE;
	const char *shortened = form_of(chooser, name_append_short, name);
	/* The second is for names that --short-names has shortened already. */
	if (!strcmp(shortened, chooser->typed) || !strcmp(name, buffer_text(&chooser->short_typed)))
		return FIT_SHORT;
	bool has_part = strstr(shortened, chooser->typed);
	if (chooser->bare_typed.size) {
		const char *typed = buffer_text(&chooser->bare_typed);
		const char *bare = form_of(chooser, name_append_bare, name);
		if (!strcmp(bare, typed))
			return FIT_BARE;
		if (has_last_words(bare, typed))
			return FIT_LAST_WORDS;
		has_part |= strstr(bare, typed) != NULL;
	}
	return has_part			      ? FIT_PART
	       : strstr(name, chooser->typed) ? FIT_PART_OF_ARGUMENTS
					      : FIT_NONE;
}

/* A name may be pasted from a table, with its marks for what was left out. */
static void prepare(struct chooser *chooser)
{
	const char *typed = chooser->typed;
	name_append_short(&chooser->short_typed, typed);
	if (strcmp(buffer_text(&chooser->short_typed), typed) != 0 && !strstr(typed, "<...>"))
		return;
	for (const char *at = form_of(chooser, name_append_bare, typed); *at;)
		if (text_starts_with(at, ELLIPSIS))
			at += strlen(ELLIPSIS);
		else
			buffer_append(&chooser->bare_typed, at++, 1);
}

struct choices {
	const struct ranked *heaviest[MOST_CHOICES + 1];
	size_t count;
	enum fit fit;
};

static void offer(struct choices *choices, const struct ranked *row, enum fit fit)
{
	if (fit < choices->fit)
		*choices = (struct choices){ .fit = fit };
	if (fit != choices->fit || fit == FIT_NONE)
		return;
	size_t at = MIN(choices->count, MOST_CHOICES);
	for (; at && choices->heaviest[at - 1]->total < row->total; at--)
		choices->heaviest[at] = choices->heaviest[at - 1];
	choices->heaviest[at] = row;
	choices->count++;
}

static void refuse_several(struct chooser *chooser, const struct choices *choices,
			   struct error *err)
{
	SCOPED(buffer) struct buffer list = { 0 }, first_short = { 0 };
	name_append_short(&first_short, choices->heaviest[0]->name);
	bool are_instances = true;
	size_t listed = MIN(choices->count, MOST_CHOICES);
	for (size_t i = 0; i < listed; i++)
		are_instances &=
			!strcmp(form_of(chooser, name_append_short, choices->heaviest[i]->name),
				buffer_text(&first_short));
	/* Instances of one template differ only in what a shorter form leaves out. */
	size_t room = sizeof err->message - 256, shown = 0;
	for (; shown < listed; shown++) {
		size_t before = list.size;
		buffer_append_text(&list, "\n  ");
		name_append_fitted(&list, choices->heaviest[shown]->name,
				   are_instances ? room / 2 : CHOICE_COLUMNS);
		if (shown && list.size > room) {
			list.size = before;
			break;
		}
	}
	if (shown < choices->count)
		buffer_printf(&list, "\n  and %zu more", choices->count - shown);
	error_set(err, STATUS_USAGE, NO_OFFSET, "%zu functions fit '%.150s':%s", choices->count,
		  chooser->typed, buffer_text(&list));
	error_hint(err, "give more of the name%s",
		   are_instances && choices->fit <= FIT_LAST_WORDS && choices->count == listed
			   ? ", or add --short-names to take these instances of a template as one"
			   : "");
	chooser->form.failed |= list.failed || first_short.failed;
}

static void refuse_none(const struct ranking *functions, const char *typed, struct error *err)
{
	struct suggestion suggestion = { .typed = typed };
	for (size_t i = 0; i < functions->count; i++)
		suggestion_offer(&suggestion, functions->items[i].name);
	error_set(err, STATUS_USAGE, NO_OFFSET, "no function with samples has '%s' in its name",
		  typed);
	if (suggestion.best)
		error_hint(err, "did you mean '%s'?", suggestion.best);
	else if (functions->count)
		error_hint(err, "'pconv report --limit 0' lists them all");
}

const struct ranked *function_choose(const struct ranking *functions, const char *typed,
				     struct error *err)
{
	SCOPED(chooser) struct chooser chooser = { typed };
	struct choices choices = { .fit = FIT_NONE };
	prepare(&chooser);
	for (size_t i = 0; i < functions->count; i++)
		offer(&choices, &functions->items[i], fit_of(&chooser, functions->items[i].name));
	if (!choices.count)
		refuse_none(functions, typed, err);
	else if (choices.count > 1)
		refuse_several(&chooser, &choices, err);
	if (chooser.form.failed || chooser.bare_typed.failed || chooser.short_typed.failed) {
		error_set_no_memory(err);
		return NULL;
	}
	return choices.count == 1 ? choices.heaviest[0] : NULL;
}
