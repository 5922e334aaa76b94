#include "convert/tracepoint_format.h"

#if HAVE_LIBTRACEEVENT

#include "base/buffer.h"
#include "base/scoped.h"
#include "base/text.h"

#include <event-parse.h>
#include <pthread.h>

#define DIGITS "0123456789"
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

enum {
	MOST_FIELDS = 512,
	MOST_WORDS = 12,
	LONGEST_WORD = 128,
	LARGEST_NUMBER = 65535,
};

/* The library's parser keeps its position in globals. */
static pthread_mutex_t parser_lock = PTHREAD_MUTEX_INITIALIZER;

struct word {
	const char *start;
	int length;
};

/* Such as "const char * name[16]". The last word is the name. */
struct declaration {
	struct word words[MOST_WORDS];
	size_t word_count;
	bool is_pointer, is_array;
	unsigned long length; /* of the array; 0 unless it is a plain number */
};

static bool word_is(struct word word, const char *text)
{
	return (size_t)word.length == strlen(text) &&
	       !memcmp(word.start, text, (size_t)word.length);
}

/* Past the bracket that closes the one at `at`, or NULL if the declaration ends first. */
static const char *skip_brackets(const char *at)
{
	for (size_t depth = 0; *at && *at != ';'; at++) {
		depth += *at == '(' || *at == '[';
		if ((*at == ')' || *at == ']') && !--depth)
			return at + 1;
	}
	return NULL;
}

static bool read_declaration(const char *at, struct declaration *d)
{
	*d = (struct declaration){ 0 };
	while (at && *at != ';') {
		size_t length = strspn(at, WORD_CHARACTERS);
		if (length) {
			if (d->word_count == MOST_WORDS || length > LONGEST_WORD ||
			    strchr(DIGITS, *at))
				return false;
			struct word word = { at, (int)length };
			if (!word_is(word, "__attribute__"))
				d->words[d->word_count++] = word;
			at += length;
		} else if (*at == '[' || *at == '(') {
			size_t digits = strspn(at + 1, DIGITS);
			if (*at == '[' && digits < 6 && at[1 + digits] == ']')
				d->length = strtoul(at + 1, NULL, 10);
			d->is_array |= *at == '[';
			at = skip_brackets(at);
		} else if (*at == '*' || *at == ' ') {
			d->is_pointer |= *at++ == '*';
		} else {
			return false;
		}
	}
	return at && d->word_count >= 2;
}

static bool read_number(const char *line, const char *label, unsigned long *number)
{
	const char *at = strstr(line, label);
	if (!at || !strspn(at + strlen(label), DIGITS))
		return false;
	*number = strtoul(at + strlen(label), NULL, 10);
	return *number <= LARGEST_NUMBER;
}

static bool rewrite_field(const char *line, struct buffer *out, size_t *count)
{
	struct declaration d;
	unsigned long offset, size, is_signed = 0;
	if (!read_declaration(line, &d) || !read_number(line, "offset:", &offset) ||
	    !read_number(line, "size:", &size))
		return false;
	struct word name = d.words[d.word_count - 1];
	if (text_starts_with(name.start, "common_"))
		return true;
	read_number(line, "signed:", &is_signed);

	bool is_dynamic = text_starts_with(d.words[0].start, "__data_loc") ||
			  text_starts_with(d.words[0].start, "__rel_loc");
	bool is_well_named = word_is(d.words[0], "__data_loc") || word_is(d.words[0], "__rel_loc");
	if (is_dynamic && !is_well_named)
		return false;

	buffer_append_text(out, "\tfield:");
	for (size_t i = 0; i + 1 < d.word_count; i++)
		buffer_printf(out, "%s%.*s", i ? " " : "", d.words[i].length, d.words[i].start);
	if (is_dynamic && d.word_count == 2)
		buffer_append_text(out, " char"); /* the first kernels left the type out */
	buffer_printf(out, "%s %.*s",
		      is_dynamic     ? "[]"
		      : d.is_pointer ? " *"
				     : "",
		      name.length, name.start);
	if (d.is_array && !is_dynamic)
		buffer_printf(out, d.length ? "[%lu]" : "[]", d.length);
	buffer_printf(out, ";\toffset:%lu;\tsize:%lu;\tsigned:%d;\n", offset, size, !!is_signed);
	return ++*count <= MOST_FIELDS;
}

/* Splits `text` into lines. `print_format` is what follows "print fmt:", or "". */
static bool rewrite(char *text, struct buffer *out, const char **print_format)
{
	buffer_append_text(
		out, "name: event\nID: 1\nformat:\n"
		     "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n");
	size_t count = 0;
	*print_format = "";
	while (text) {
		if (text_starts_with(text, "print fmt:")) {
			*print_format = text + strlen("print fmt:");
			break;
		}
		const char *line = strsep(&text, "\n");
		line += strspn(line, " \t");
		if (text_starts_with(line, "field") &&
		    (!strchr(line, ':') || !rewrite_field(strchr(line, ':') + 1, out, &count)))
			return false;
	}
	buffer_append_text(out, "\nprint fmt: \"\"\n");
	return true;
}

/* `at` is a quote. Gives what follows the closing one. */
static const char *skip_quoted(const char *at)
{
	char quote = *at++;
	while (*at && *at != quote)
		at += at[0] == '\\' && at[1] ? 2 : 1;
	return *at ? at + 1 : at;
}

static const char *end_of_argument(const char *at)
{
	for (long depth = 0; *at && (*at != ',' || depth > 0);) {
		depth += (*at == '(' || *at == '{') - (*at == ')' || *at == '}');
		at = *at == '"' || *at == '\'' ? skip_quoted(at) : at + 1;
	}
	return at;
}

/* The field of an argument that is REC->name with at most casts and parentheses, or NULL. */
static struct tracepoint_field *plain_field(const char *start, const char *end,
					    tracepoint_fields *fields)
{
	start += strspn(start, " ");
	const char *arrow = memmem(start, (size_t)(end - start), "REC->", 5);
	if (!arrow || (arrow > start && *start != '(') ||
	    start + strspn(start, WORD_CHARACTERS "() *") != arrow + 3)
		return NULL;
	struct word name = { arrow + 5, (int)strspn(arrow + 5, WORD_CHARACTERS) };
	if (name.start + name.length + strspn(name.start + name.length, ") \n") != end)
		return NULL;
	for (size_t i = 0; i < fields->count; i++)
		if (word_is(name, fields->items[i].name))
			return &fields->items[i];
	return NULL;
}

/* `at` follows a percent sign. `stars` counts the arguments that give a width or a precision. */
static const char *read_conversion(const char *at, struct conversion *c, unsigned *stars)
{
	for (; *at && strchr("#0- +", *at); at++) {
		c->alternate |= *at == '#';
		c->zero_padded |= *at == '0';
		c->left_aligned |= *at == '-';
	}
	for (; *at && strchr(DIGITS, *at); at++)
		c->width = (uint8_t)MIN(10 * c->width + (*at - '0'), 64);
	for (*stars = 0; *at && strchr(DIGITS ".*", *at); at++)
		*stars += *at == '*';
	for (c->size = 4; *at && strchr("hlLzZt", *at); at++)
		c->size = *at != 'h' ? 8 : c->size == 2 ? 1 : 2;
	c->letter = *at;
	return *at ? at + 1 : at;
}

/* perf shows a field as the first conversion of it does. */
static void find_conversions(const char *print_format, tracepoint_fields *fields)
{
	const char *start = print_format + strspn(print_format, " ");
	if (*start != '"')
		return;
	const char *end = end_of_argument(start), *argument_end = end;
	for (const char *at = start; at < end && *argument_end;) {
		if (*at++ != '%')
			continue;
		struct conversion c = { .after_0x = at - start > 3 && !memcmp(at - 3, "0x", 2) };
		unsigned stars;
		at = read_conversion(at, &c, &stars);
		if (c.letter == '%')
			continue;
		const char *argument = argument_end;
		for (unsigned i = 0; i <= stars && *argument_end; i++)
			argument_end = end_of_argument(argument = argument_end + 1);
		struct tracepoint_field *field = plain_field(argument, argument_end, fields);
		if (field && !field->conversion.letter)
			field->conversion = c;
	}
}

static bool copy_fields(const struct tep_event *event, struct arena *arena,
			tracepoint_fields *fields)
{
	for (const struct tep_format_field *f = event->format.fields; f; f = f->next) {
		struct tracepoint_field field = {
			.name = arena_text(arena, f->name, strlen(f->name)),
			.offset = (uint32_t)f->offset,
			.size = (uint32_t)f->size,
			.item_size = f->elementsize,
			.is_signed = f->flags & TEP_FIELD_IS_SIGNED,
			.is_pointer = f->flags & TEP_FIELD_IS_POINTER,
			.is_long = f->flags & TEP_FIELD_IS_LONG,
			.is_array = f->flags & TEP_FIELD_IS_ARRAY,
			.is_text = f->flags & TEP_FIELD_IS_STRING,
			.is_char = strstr(f->type, "char") && !strstr(f->type, "signed"),
			.is_dynamic = f->flags & TEP_FIELD_IS_DYNAMIC,
			.is_relative = text_starts_with(f->type, "__rel_loc"),
		};
		if (!field.name || !ARRAY_PUSH(fields, field))
			return false;
	}
	return true;
}

static bool parse_declarations(const struct buffer *text, struct arena *arena,
			       tracepoint_fields *fields, const char **problem)
{
	pthread_mutex_lock(&parser_lock);
	struct tep_handle *parser = tep_alloc();
	struct tep_event *event = NULL;
	enum tep_errno result = TEP_ERRNO__MEM_ALLOC_FAILED;
	if (parser) {
		tep_set_long_size(parser, 8);
		result =
			tep_parse_format(parser, &event, (const char *)text->data, text->size, "s");
	}
	bool ok = result != TEP_ERRNO__MEM_ALLOC_FAILED;
	if (!result)
		ok = copy_fields(event, arena, fields);
	else
		*problem = "its format is not understood";
	if (parser)
		tep_free(parser);
	pthread_mutex_unlock(&parser_lock);
	return ok;
}

bool tracepoint_format_parse(struct bytes text, struct arena *arena, tracepoint_fields *fields,
			     const char **problem, struct error *err)
{
	SCOPED(buffer) struct buffer copy = { 0 };
	SCOPED(buffer) struct buffer declarations = { 0 };
	buffer_append(&copy, text.data, text.size);
	buffer_append_zeros(&copy, 1);
	if (copy.failed)
		return FAIL_MEMORY(err);

	const char *print_format;
	*problem = NULL;
	if (!rewrite((char *)copy.data, &declarations, &print_format)) {
		*problem = "its format is not understood";
		return true;
	}
	if (declarations.failed || !parse_declarations(&declarations, arena, fields, problem))
		return FAIL_MEMORY(err);
	find_conversions(print_format, fields);
	return true;
}

#else

bool tracepoint_format_parse(struct bytes text, struct arena *arena, tracepoint_fields *fields,
			     const char **problem, struct error *err)
{
	(void)text, (void)arena, (void)fields, (void)err;
	*problem = "this pconv was built without libtraceevent";
	return true;
}

#endif
