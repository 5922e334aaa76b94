#include "convert/html_names.h"

#include "base/json.h"
#include "base/scoped.h"
#include "base/text.h"
#include "profile/short_name.h"

enum {
	MOST_ROOM = 200, /* in columns; it bounds the work for a name with very many scopes */
};

static size_t count_letters(const char *text)
{
	size_t count = 0;
	for (; *text; text++)
		count += (*text & 0xc0) != 0x80;
	return count;
}

static void put_form(struct buffer *json, const char *form, const char *before)
{
	const char *end = text_starts_with(form, ELLIPSIS) ? form + strlen(ELLIPSIS) : "";
	if (end[0] && text_ends_with(before, end))
		json_put_uint(json, NULL, count_letters(end));
	else
		json_put_text(json, NULL, form);
}

/* `forms` is room to work in. */
static void put_fitted_forms(struct buffer *json, const char *name, struct buffer forms[static 2])
{
	const char *before = name;
	for (size_t columns = text_columns(name), turn = 0; columns; turn++) {
		struct buffer *form = &forms[turn % 2];
		form->size = 0;
		name_append_fitted(form, name, MIN(columns - 1, MOST_ROOM));
		const char *text = buffer_text(form);
		json->failed |= form->failed;
		size_t fitted_columns = text_columns(text);
		if (fitted_columns >= columns)
			break;
		put_form(json, text, before);
		before = text;
		columns = fitted_columns;
	}
}

void html_put_names(struct buffer *json, const struct intern *names)
{
	json_open_array(json, "names");
	for (uint32_t i = 0; i < names->entries.count; i++)
		json_put_text(json, NULL, intern_text(names, i));
	json_close_array(json);

	SCOPED(buffer) struct buffer shortened = { 0 };
	struct buffer forms[2] = { 0 };
	json_open_array(json, "shorter");
	for (uint32_t i = 0; i < names->entries.count; i++) {
		shortened.size = 0;
		name_append_short(&shortened, intern_text(names, i));
		const char *name = buffer_text(&shortened);
		json_open_array(json, NULL);
		if (strcmp(name, intern_text(names, i)) != 0)
			json_put_text(json, NULL, name);
		else
			json_put_uint(json, NULL, 0);
		put_fitted_forms(json, name, forms);
		json_close_array(json);
	}
	json_close_array(json);
	json->failed |= shortened.failed;
	buffer_free(&forms[0]);
	buffer_free(&forms[1]);
}
