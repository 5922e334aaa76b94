#include "convert/tracepoint_format.h"

#include "base/buffer.h"
#include "base/scoped.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

enum {
	MOST_FIELDS = 512,
	MOST_WORDS = 12,
	LONGEST_WORD = 128,
	LARGEST_NUMBER = 65535,
};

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

/* Whether `part` is somewhere in the type, as "char" is in "unsigned char" and "u8" in "__u8". */
static bool type_has(const struct declaration *d, const char *part)
{
	for (size_t i = 0; i + 1 < d->word_count; i++)
		if (memmem(d->words[i].start, (size_t)d->words[i].length, part, strlen(part)))
			return true;
	return false;
}

/* A format gives no size for the items of a dynamic array, so only their type can tell. */
static uint32_t size_by_name(struct word type)
{
	if (word_is(type, "char"))
		return 1;
	if (*type.start != 'u' && *type.start != 's')
		return 0;
	struct word bits = { type.start + 1, type.length - 1 };
	static const char *const widths[] = { "8", "16", "32", "64" };
	for (unsigned i = 0; i < COUNT_OF(widths); i++)
		if (word_is(bits, widths[i]))
			return 1U << i;
	return 0;
}

static uint32_t item_size(const struct declaration *d, const struct tracepoint_field *field)
{
	if (field->is_dynamic)
		return size_by_name(d->words[d->word_count - 2]);
	if (d->length)
		return field->size / (uint32_t)d->length;
	return field->is_long && !field->is_text ? 8 : 1;
}

/* False if the declaration makes no sense. */
static bool describe_type(struct declaration *d, struct tracepoint_field *field)
{
	const struct word first = d->words[0];
	field->is_relative = word_is(first, "__rel_loc");
	field->is_dynamic = field->is_relative || word_is(first, "__data_loc");
	if (!field->is_dynamic && (text_starts_with(first.start, "__data_loc") ||
				   text_starts_with(first.start, "__rel_loc")))
		return false;
	/* The first kernels left the type out. */
	if (field->is_dynamic && d->word_count == 2)
		d->words[0] = (struct word){ "char", 4 };

	field->is_array = d->is_array || field->is_dynamic;
	field->is_pointer = d->is_pointer && !field->is_dynamic;
	field->is_long = type_has(d, "long");
	field->is_char = type_has(d, "char") && !type_has(d, "signed");
	bool has_bytes = type_has(d, "char") || type_has(d, "u8") || type_has(d, "s8");
	/* A place of 16 bits is from those kernels too, which had no other dynamic arrays. */
	field->is_text = (field->is_array && has_bytes) || (field->is_dynamic && field->size == 2);
	field->item_size = field->is_array ? item_size(d, field) : field->size;
	return true;
}

enum outcome {
	PARSED,
	NOT_UNDERSTOOD,
	NO_MEMORY,
};

/* Such as "field:int pid;  offset:8;  size:4;  signed:1;". Old kernels leave "signed" out. */
static enum outcome add_field(const char *line, struct arena *arena, tracepoint_fields *fields)
{
	struct declaration d;
	unsigned long offset, size, is_signed = 0;
	const char *colon = strchr(line, ':');
	if (!colon || !read_declaration(colon + 1, &d) || !read_number(colon, "offset:", &offset) ||
	    !read_number(colon, "size:", &size))
		return NOT_UNDERSTOOD;
	struct word name = d.words[d.word_count - 1];
	if (text_starts_with(name.start, "common_"))
		return PARSED;
	read_number(colon, "signed:", &is_signed);

	struct tracepoint_field field = {
		.offset = (uint32_t)offset,
		.size = (uint32_t)size,
		.is_signed = is_signed,
	};
	if (!describe_type(&d, &field) || fields->count == MOST_FIELDS)
		return NOT_UNDERSTOOD;
	field.name = arena_text(arena, name.start, (size_t)name.length);
	return field.name && ARRAY_PUSH(fields, field) ? PARSED : NO_MEMORY;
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

/* Splits `text` into lines. */
static enum outcome parse_lines(char *text, struct arena *arena, tracepoint_fields *fields)
{
	static const char print_format[] = "print fmt:";
	while (text && !text_starts_with(text, print_format)) {
		const char *line = strsep(&text, "\n");
		line += strspn(line, " \t");
		enum outcome outcome =
			text_starts_with(line, "field") ? add_field(line, arena, fields) : PARSED;
		if (outcome != PARSED)
			return outcome;
	}
	if (text)
		find_conversions(text + strlen(print_format), fields);
	return PARSED;
}

bool tracepoint_format_parse(struct bytes text, struct arena *arena, tracepoint_fields *fields,
			     const char **problem, struct error *err)
{
	SCOPED(buffer) struct buffer copy = { 0 };
	buffer_append(&copy, text.data, text.size);
	buffer_append_zeros(&copy, 1);
	enum outcome outcome =
		copy.failed ? NO_MEMORY : parse_lines((char *)copy.data, arena, fields);
	if (outcome != PARSED)
		fields->count = 0;
	*problem = outcome == PARSED ? NULL : "its format is not understood";
	return outcome != NO_MEMORY || FAIL_MEMORY(err);
}
