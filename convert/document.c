#include "convert/document.h"

#include "base/json.h"
#include "base/scoped.h"
#include "base/text.h"

/* A large integer is held as a string of this byte and its own eight. No UTF-8 has the byte. */
#define LARGE_INTEGER '\xff'

static json_t *string_of(struct buffer *text)
{
	const char *contents = buffer_text(text);
	return text->failed ? NULL : json_stringn_nocheck(contents, text->size);
}

json_t *document_text(const char *text)
{
	return document_sized_text((struct bytes){ (const uint8_t *)text, strlen(text) });
}

json_t *document_sized_text(struct bytes text)
{
	SCOPED(buffer) struct buffer valid = { 0 };
	text_append_valid(&valid, (const char *)text.data, text.size);
	return string_of(&valid);
}

json_t *document_hex(struct bytes bytes)
{
	SCOPED(buffer) struct buffer digits = { 0 };
	text_append_hex(&digits, bytes);
	return string_of(&digits);
}

json_t *document_address(uint64_t value)
{
	SCOPED(buffer) struct buffer digits = { 0 };
	buffer_append_text(&digits, "0x");
	buffer_append_hex(&digits, value);
	return string_of(&digits);
}

json_t *document_uint(uint64_t value)
{
	if (value <= INT64_MAX)
		return json_integer((json_int_t)value);
	char held[1 + sizeof value] = { LARGE_INTEGER };
	memcpy(held + 1, &value, sizeof value);
	return json_stringn_nocheck(held, sizeof held);
}

static void give_up(json_t **container)
{
	json_decref(*container);
	*container = NULL;
}

void document_set(json_t **object, const char *key, json_t *value)
{
	if (json_object_set_new_nocheck(*object, key, value))
		give_up(object);
}

void document_push(json_t **array, json_t *value)
{
	if (json_array_append_new(*array, value))
		give_up(array);
}

static void put_string(struct buffer *out, const char *key, const json_t *string)
{
	const char *text = json_string_value(string);
	if (text[0] == LARGE_INTEGER) {
		uint64_t value;
		memcpy(&value, text + 1, sizeof value);
		json_put_uint(out, key, value);
	} else {
		json_put_sized_text(out, key, text, json_string_length(string));
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as pconv built the document */
static void put_value(struct buffer *out, const char *key, json_t *value)
{
	switch (json_typeof(value)) {
	case JSON_OBJECT:
		json_open_object(out, key);
		for (void *at = json_object_iter(value); at;
		     at = json_object_iter_next(value, at)) {
			json_put_key(out, json_object_iter_key(at));
			put_value(out, NULL, json_object_iter_value(at));
		}
		json_close_object(out);
		break;
	case JSON_ARRAY:
		json_open_array(out, key);
		for (size_t i = 0; i < json_array_size(value); i++)
			put_value(out, NULL, json_array_get(value, i));
		json_close_array(out);
		break;
	case JSON_STRING:
		put_string(out, key, value);
		break;
	case JSON_INTEGER:
		json_put_int(out, key, json_integer_value(value));
		break;
	case JSON_REAL:
		json_put_double(out, key, json_real_value(value));
		break;
	case JSON_TRUE:
	case JSON_FALSE:
		json_put_bool(out, key, json_is_true(value));
		break;
	case JSON_NULL:
		json_put_null(out, key);
		break;
	}
}

void document_append(struct buffer *out, const char *key, json_t *value)
{
	if (value)
		put_value(out, key, value);
	else
		out->failed = true;
	json_decref(value);
}
