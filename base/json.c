#include "base/json.h"

#include "base/text.h"

#include <math.h>

static void begin_value(struct buffer *out, const char *key)
{
	uint8_t last = out->size ? out->data[out->size - 1] : '\n';
	if (last != '{' && last != '[' && last != ':' && last != ',' && last != '\n')
		buffer_append(out, ",", 1);
	if (key) {
		buffer_append(out, "\"", 1);
		buffer_append_text(out, key);
		buffer_append(out, "\":", 2);
	}
}

void json_open_object(struct buffer *out, const char *key)
{
	begin_value(out, key);
	buffer_append(out, "{", 1);
}

void json_close_object(struct buffer *out)
{
	buffer_append(out, "}", 1);
}

void json_open_array(struct buffer *out, const char *key)
{
	begin_value(out, key);
	buffer_append(out, "[", 1);
}

void json_close_array(struct buffer *out)
{
	buffer_append(out, "]", 1);
}

void json_put_key(struct buffer *out, const char *text)
{
	json_put_text(out, NULL, text);
	buffer_append(out, ":", 1);
}

void json_put_uint(struct buffer *out, const char *key, uint64_t value)
{
	begin_value(out, key);
	buffer_append_decimal(out, value);
}

void json_put_int(struct buffer *out, const char *key, int64_t value)
{
	begin_value(out, key);
	buffer_append_signed(out, value);
}

void json_put_double(struct buffer *out, const char *key, double value)
{
	begin_value(out, key);
	if (isfinite(value))
		buffer_printf(out, "%.15g", value);
	else
		buffer_append_text(out, "null");
}

void json_put_millionths(struct buffer *out, const char *key, uint64_t value)
{
	json_put_uint(out, key, value / 1000000);
	char digits[] = ".000000";
	size_t length = 0;
	for (uint32_t rest = value % 1000000, at = 6; rest; rest /= 10, at--) {
		digits[at] = (char)('0' + rest % 10);
		length = length || rest % 10 == 0 ? length : at + 1;
	}
	buffer_append(out, digits, length);
}

void json_put_literal(struct buffer *out, const char *key, const char *json)
{
	begin_value(out, key);
	buffer_append_text(out, json);
}

void json_put_bool(struct buffer *out, const char *key, bool value)
{
	begin_value(out, key);
	buffer_append_text(out, value ? "true" : "false");
}

void json_put_null(struct buffer *out, const char *key)
{
	begin_value(out, key);
	buffer_append_text(out, "null");
}

void json_put_address(struct buffer *out, const char *key, uint64_t value)
{
	begin_value(out, key);
	buffer_append(out, "\"0x", 3);
	buffer_append_hex(out, value);
	buffer_append(out, "\"", 1);
}

void json_put_text(struct buffer *out, const char *key, const char *text)
{
	json_put_sized_text(out, key, text, strlen(text));
}

void json_put_sized_text(struct buffer *out, const char *key, const char *text, size_t length)
{
	begin_value(out, key);
	text_append_json(out, text, length);
}

void json_put_hex(struct buffer *out, const char *key, struct bytes bytes)
{
	begin_value(out, key);
	buffer_append(out, "\"", 1);
	text_append_hex(out, bytes);
	buffer_append(out, "\"", 1);
}
