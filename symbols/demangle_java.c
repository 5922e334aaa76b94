/*
 * A JVMTI agent names a method by its class's descriptor, its name and its own descriptor, as in
 * section 4.3 of the JVM's specification: Ljava/lang/String;indexOf([BI)I.
 */
#include "symbols/demangle_languages.h"

#include <string.h>

static const char *primitive(char letter)
{
	static const char letters[] = "BCDFIJSZV";
	static const char *const names[] = { "byte", "char",  "double",	 "float", "int",
					     "long", "short", "boolean", "void" };
	const char *found = letter ? strchr(letters, letter) : NULL;
	return found ? names[found - letters] : NULL;
}

/* Gives what follows the type, or NULL if there is none at `at`. */
static const char *take_type(const char *at, struct buffer *text)
{
	size_t dimensions = strspn(at, "[");
	at += dimensions;
	if (*at == 'L') {
		size_t length = strcspn(++at, ";()[ ");
		if (!length || at[length] != ';')
			return NULL;
		for (; *at != ';'; at++)
			buffer_append(text, *at == '/' ? "." : at, 1);
	} else if (primitive(*at)) {
		buffer_append_text(text, primitive(*at));
	} else {
		return NULL;
	}
	while (dimensions--)
		buffer_append_text(text, "[]");
	return at + 1;
}

bool looks_like_java(const char *name)
{
	return name[0] == 'L' && strchr(name, ';') && strchr(name, '(');
}

bool demangle_java(const char *name, struct buffer *text)
{
	const char *at = take_type(name, text);
	size_t length = at ? strcspn(at, "(;:/[") : 0;
	if (!length || at[length] != '(')
		return false;
	/* As in perf, a constructor is Object<init>. */
	if (*at != '<')
		buffer_append_text(text, ".");
	buffer_append(text, at, length + 1);
	for (at += length + 1; *at != ')';) {
		if (!(at = take_type(at, text)))
			return false;
		if (*at != ')')
			buffer_append_text(text, ", ");
	}
	buffer_append_text(text, ")");

	size_t without_result = text->size;
	at = take_type(at + 1, text);
	text->size = without_result;
	return at && !*at;
}
