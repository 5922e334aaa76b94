#include "profile/short_name.h"

#include "base/scoped.h"
#include "base/text.h"

#include <ctype.h>

static bool is_word(char letter)
{
	return isalnum((unsigned char)letter) || letter == '_' || letter & 0x80;
}

/* An operator's name or an arrow, whose brackets are none; else a word; else one byte. */
static size_t token_length(const char *at)
{
	static const char *const operators[] = { "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=",
						 ">=",	"->",  "()",  "[]",  "<",  ">" };
	size_t length = 0;
	while (is_word(at[length]))
		length++;
	bool is_operator = length == strlen("operator") && text_starts_with(at, "operator");
	for (size_t i = 0; is_operator && i < COUNT_OF(operators); i++)
		if (text_starts_with(at + length, operators[i]))
			return length + strlen(operators[i]);
	return length ? length : text_starts_with(at, "->") || text_starts_with(at, "::") ? 2 : 1;
}

/* What follows the bracket that closes the one at `open`, or NULL. */
static const char *skip_brackets(const char *open)
{
	size_t angles = 0, others = 0;
	for (const char *at = open; *at; at += token_length(at)) {
		if (strchr("([{", *at))
			others++;
		else if (strchr(")]}", *at) && !others--)
			return NULL;
		else if (!others) /* in parentheses, these may compare */
			angles += (size_t)(*at == '<') - (size_t)(*at == '>');
		if (!angles && !others)
			return at + 1;
	}
	return NULL;
}

/*
 * Angle brackets also hold Rust's <Type as Trait> and <impl Type>, Python's <module>, Java's
 * <init>, and .NET's <Main>$.
 */
static bool opens_arguments(const char *name, const char *open)
{
	if (*open == '[')
		return text_starts_with(open, "[go.shape.");
	if (*open != '<' || open == name || open[1] == '>' || text_starts_with(name, "py::"))
		return false;
	if (open[-1] == ' ') /* as in "operator< <int>" */
		return open - name > 1 && open[-2] == '<';
	if (open[-1] != ':')
		return !strchr("(<,&.~^/[{", open[-1]) &&
		       (open[-1] != '*' || (open - name > 1 && open[-2] != ':'));
	const char *end = skip_brackets(open);
	return open - name > 1 && open[-2] == ':' && end &&
	       (!*end || strchr(">,) ", *end) || text_starts_with(end, "::")) &&
	       !text_starts_with(open, "<impl ") && !text_starts_with(open, "<init>") &&
	       !text_starts_with(open, "<clinit>");
}

static bool opens_parameters(const char *name, const char *open)
{
	return *open == '(' && open > name && (is_word(open[-1]) || strchr(">)", open[-1]));
}

/* The last slash of the path that starts at `at`, or NULL. */
static const char *end_of_folders(const char *name, const char *at)
{
	bool is_path = *at == '/' && at > name && strchr(": ", at[-1]);
	const char *last = is_path ? memrchr(at, '/', strcspn(at, " ")) : NULL;
	return last == at ? NULL : last;
}

enum omission {
	OMIT_ARGUMENTS,
	OMIT_DETAILS,	  /* also parameters and folders */
	OMIT_WITHOUT_MARK /* the same, with no "…" in their place */
};

static void append_omitting(struct buffer *out, const char *name, enum omission omission)
{
	size_t start = out->size;
	for (const char *at = name, *end; *at; at = end) {
		if (opens_arguments(name, at) || (omission && opens_parameters(name, at))) {
			if (!(end = skip_brackets(at))) {
				out->size = start;
				buffer_append_text(out, name);
				return;
			}
			if (omission != OMIT_WITHOUT_MARK)
				buffer_printf(out, "%c%s%c", *at, end - at > 2 ? ELLIPSIS : "",
					      end[-1]);
		} else if (omission && (end = end_of_folders(name, at))) {
			buffer_append_text(out, omission == OMIT_DETAILS ? ELLIPSIS : "");
		} else {
			end = at + token_length(at);
			buffer_append(out, at, (size_t)(end - at));
		}
	}
}

void name_append_short(struct buffer *out, const char *name)
{
	append_omitting(out, name, OMIT_ARGUMENTS);
}

void name_append_bare(struct buffer *out, const char *name)
{
	append_omitting(out, name, OMIT_WITHOUT_MARK);
}

/* Whether a part of a name means nothing without the one before it, as a lambda or a clone does. */
static bool leans_on_scope(const char *part)
{
	static const char *const starts[] = {
		"{",	 "<",	 "operator", "$_",    "'lambda", "func1",      "func2",	    "func3",
		"func4", "cold", "part.",    "isra.", "llvm.",	 "constprop.", "lto_priv.", "abi0",
	};
	for (size_t i = 0; i < COUNT_OF(starts); i++)
		if (text_starts_with(part, starts[i]))
			return true;
	return !*part || isdigit((unsigned char)*part);
}

/* Where the name goes on after its first scope; NULL if only the function's own name is left. */
static const char *after_scope(const char *name, bool has_colons)
{
	/* Dots after these are those of a file's name. A Java method starts with its type. */
	const char *stops = has_colons ? "" : text_ends_with(name, ")") ? ":" : " :";
	for (const char *at = name, *end; *at && !strchr(stops, *at); at = end) {
		bool opens = strchr("<([{", *at);
		if (!(end = opens ? skip_brackets(at) : at + token_length(at)))
			break;
		bool separates =
			has_colons ? text_starts_with(at, "::") : strchr("./", *at) != NULL;
		if (separates && !leans_on_scope(end))
			return end;
	}
	return NULL;
}

/* Where the source file starts in the name of a Python or JavaScript function, or NULL. */
static const char *source_in(const char *name)
{
	static const char *const starts[] = { ":" ELLIPSIS "/", " " ELLIPSIS "/", ":/", " /", ":<",
					      " node:",		" file:" };
	for (const char *at = name; *at; at += token_length(at))
		for (size_t i = 0; at > name && i < COUNT_OF(starts); i++)
			if (text_starts_with(at, starts[i]))
				return at + 1;
	return NULL;
}

void name_append_fitted(struct buffer *out, const char *name, size_t room)
{
	SCOPED(buffer) struct buffer form = { 0 };
	const char *text = name;
	for (enum omission omission = 0; omission <= OMIT_DETAILS && text_columns(text) > room;
	     omission++) {
		form.size = 0;
		append_omitting(&form, name, omission);
		text = buffer_text(&form);
	}
	const char *rest = text;
	bool has_colons = strstr(text, "::");
	size_t columns = text_columns(text);
	for (const char *next;
	     columns + (rest > text) > room && (next = after_scope(rest, has_colons)); rest = next)
		columns -= text_sized_columns(rest, (size_t)(next - rest));
	const char *source = columns + (rest > text) > room ? source_in(rest) : NULL;
	buffer_append_text(out, rest > text ? ELLIPSIS : "");
	buffer_append(out, rest, source ? (size_t)(source - rest) : strlen(rest));
	buffer_append_text(out, source ? ELLIPSIS : "");
	out->failed |= form.failed;
}
