/*
 * document: small JSON documents, which are built whole with jansson. base/json.h streams the rest.
 *
 * NULL stands for running out of memory. It spreads through json_pack() and the functions here,
 * so build straight through and check once.
 */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

/* Each byte that is not valid UTF-8 becomes U+FFFD. */
json_t *document_text(const char *text);
json_t *document_sized_text(struct bytes text);

json_t *document_hex(struct bytes bytes);
json_t *document_address(uint64_t value); /* "0x..." */

/* jansson has no integer from 2^63 on, so only document_append() can write those. */
json_t *document_uint(uint64_t value);

/* Both take `value` over. On failure they free the container, and set it to NULL. */
void document_set(json_t **object, const char *key, json_t *value);
void document_push(json_t **array, json_t *value);

/*
 * Puts a value as base/json.h would, and frees it. jansson's own writer would leave in the control
 * characters that a terminal obeys, from U+007F on.
 */
void document_append(struct buffer *out, const char *key, json_t *value);
