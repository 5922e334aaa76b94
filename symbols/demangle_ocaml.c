/* OCaml joins modules with "__", or with "." from 5.1 on, and writes other characters as $XX. */
#include "base/text.h"
#include "symbols/demangle_languages.h"

static const char prefix[] = "caml";

bool looks_like_ocaml(const char *name)
{
	/* The runtime's own functions start with caml_. */
	return text_starts_with(name, prefix) && name[strlen(prefix)] >= 'A' &&
	       name[strlen(prefix)] <= 'Z';
}

static bool read_escape(const char *at, uint8_t *character)
{
	uint64_t value;
	if (at[0] != '$' || !at[1] || !text_to_u64((char[]){ at[1], at[2], '\0' }, 16, &value))
		return false;
	*character = (uint8_t)value;
	return value >= ' ';
}

bool demangle_ocaml(const char *name, struct buffer *text)
{
	for (const char *at = name + strlen(prefix); *at; at++) {
		uint8_t character = (uint8_t)*at, escaped;
		if (read_escape(at, &escaped)) {
			character = escaped;
			at += 2;
		} else if (text_starts_with(at, "__")) {
			character = '.';
			at++;
		}
		buffer_append(text, &character, 1);
	}
	return true;
}
