/*
 * json: streams compact JSON into a buffer, with no tree and no allocation of its own.
 *
 * Commas follow from the last byte written, so drain the buffer only between top-level values.
 * `key` is a trusted literal, or NULL for an array's item or after json_put_key().
 */
#pragma once

#include "base/buffer.h"

void json_open_object(struct buffer *out, const char *key);
void json_close_object(struct buffer *out);
void json_open_array(struct buffer *out, const char *key);
void json_close_array(struct buffer *out);

/* For a key that comes from a recording. */
void json_put_key(struct buffer *out, const char *text);

void json_put_uint(struct buffer *out, const char *key, uint64_t value);
void json_put_int(struct buffer *out, const char *key, int64_t value);
void json_put_double(struct buffer *out, const char *key, double value); /* null unless finite */
void json_put_millionths(struct buffer *out, const char *key, uint64_t value); /* exactly */
void json_put_literal(struct buffer *out, const char *key, const char *json);
void json_put_bool(struct buffer *out, const char *key, bool value);
void json_put_null(struct buffer *out, const char *key);
void json_put_address(struct buffer *out, const char *key, uint64_t value); /* "0x..." */
void json_put_text(struct buffer *out, const char *key, const char *text);
void json_put_sized_text(struct buffer *out, const char *key, const char *text, size_t length);
void json_put_hex(struct buffer *out, const char *key, struct bytes bytes);
