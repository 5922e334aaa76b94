#include "symbols/kernel/kernel_list.h"

#include "base/scoped.h"
#include "symbols/elf/notes.h"
#include "symbols/find/provider.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/utsname.h>

enum {
	LIST_SIZE_LIMIT = 512 << 20,
	USUAL_SYMBOL_COUNT = 128 << 10,
	READ_SIZE = 64 << 10,
	NOTES_SIZE_LIMIT = 1 << 20,
	KERNEL_SIZE_LIMIT = 256 << 20,
	PAGE = 4096,
};

static const char running_list[] = "/proc/kallsyms";
static const char give_a_list[] =
	"give a copy of that machine's /proc/kallsyms with --kallsyms, or its vmlinux with "
	"--vmlinux; or run pconv pack there";

static void refuse(struct kernel_list *list, const char *cause, const char *remedy)
{
	kernel_list_close(list);
	list->problem = (struct notice){ cause, remedy };
}

static void refuse_other_kernel(struct kernel_list *list)
{
	refuse(list, "the running kernel is not the recorded one", give_a_list);
	list->problem.name = PROBLEM_MISMATCHED;
}

static void doubt(struct kernel_list *list, const char *cause)
{
	list->problem = (struct notice){ cause, give_a_list, PROBLEM_UNVERIFIED };
}

void kernel_list_close(struct kernel_list *list)
{
	kallsyms_free(&list->table);
	buffer_free(&list->rest.text);
	drop_fd(&list->rest.fd);
	*list = (struct kernel_list){ .rest.fd = -1 };
}

/* Reads on until the text holds a whole line, or the file ends. */
static bool read_piece(struct list_reader *reader, struct error *err)
{
	for (;;) {
		uint8_t *room = buffer_reserve(&reader->text, READ_SIZE);
		if (!room)
			return FAIL_MEMORY(err);
		ssize_t got = read(reader->fd, room, READ_SIZE);
		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0 || (reader->total += (size_t)got) > LIST_SIZE_LIMIT)
			return FAIL_OS(err, got < 0 ? errno : EFBIG, "can't read %s", reader->name);
		reader->text.size += (size_t)got;
		reader->has_ended = !got;
		if (reader->has_ended || memchr(room, '\n', (size_t)got))
			return true;
	}
}

/* Keeps only a last line that has yet to end. */
static bool parse_piece(struct list_reader *reader, struct kallsyms *table, struct error *err)
{
	struct buffer *text = &reader->text;
	size_t size = text->size;
	while (!reader->has_ended && size && text->data[size - 1] != '\n')
		size--;
	if (!kallsyms_add(table, (struct bytes){ text->data, size }, err))
		return false;
	text->size -= size;
	memmove(text->data, text->data + size, text->size);
	return true;
}

static bool read_rest(struct list_reader *reader, struct kallsyms *table, struct error *err)
{
	bool ok = true;
	while (ok && !reader->has_ended)
		ok = read_piece(reader, err) && parse_piece(reader, table, err);
	buffer_free(&reader->text);
	return ok && kallsyms_sort(table, err);
}

bool kallsyms_read(struct kallsyms *table, int fd, const char *name, struct error *err)
{
	return read_rest(&(struct list_reader){ fd, name }, table, err);
}

bool kernel_list_reach(struct kernel_list *list, uint64_t address, struct error *err)
{
	if (list->rest.fd < 0 || address < list->end_of_code)
		return true;
	bool ok = read_rest(&list->rest, &list->table, err);
	drop_fd(&list->rest.fd);
	return ok;
}

/* The address of _etext if it is among the symbols from `first` on, or else 0. */
static uint64_t find_end_of_code(const struct kallsyms *table, size_t first)
{
	for (size_t i = first; i < table->symbols.count; i++) {
		const struct kernel_symbol *symbol = &table->symbols.items[i];
		if (symbol->name[0] == '_' && symbol->name[1] == 'e' && !symbol->module &&
		    !strcmp(symbol->name, "_etext"))
			return symbol->address;
	}
	return 0;
}

static bool hides_addresses(const struct buffer *start)
{
	static const char hidden[] = "00000000 T _stext\n";
	return !memcmp(start->data, hidden, MIN(start->size, 8)) &&
	       memmem(start->data, start->size, hidden, sizeof hidden - 1);
}

/* Reads /proc/kallsyms up to _etext. The table stays empty if the addresses are hidden. */
static bool read_code_part(struct kernel_list *list, struct error *err)
{
	struct list_reader *reader = &list->rest;
	struct kallsyms *table = &list->table;
	reader->name = running_list;
	if (!read_piece(reader, err))
		return false;
	if (hides_addresses(&reader->text))
		return true;

	/* Pages cost less all at once than one fault at a time. */
	table->symbols.items = array_new_table(USUAL_SYMBOL_COUNT, sizeof *table->symbols.items);
	if (!table->symbols.items)
		return FAIL_MEMORY(err);
	table->symbols.capacity = USUAL_SYMBOL_COUNT;
	for (;;) {
		size_t first = table->symbols.count;
		if (!parse_piece(reader, table, err))
			return false;
		list->end_of_code = find_end_of_code(table, first);
		if (list->end_of_code || reader->has_ended)
			return kallsyms_sort(table, err);
		if (!read_piece(reader, err))
			return false;
	}
}

/* Reads ELF notes as the running kernel shows them. `id` stays empty if they have none. */
static bool read_build_id(int fd, struct build_id *id, struct error *err)
{
	SCOPED(buffer) struct buffer notes = { 0 };
	if (fd < 0 || !file_read_rest(fd, NOTES_SIZE_LIMIT, &notes))
		return !notes.failed || FAIL_MEMORY(err);
	build_id_from_notes((struct bytes){ notes.data, notes.size }, id);
	return true;
}

static bool find_slide(struct kernel_list *list, const struct kernel_identity *kernel)
{
	uint64_t listed = kallsyms_address_of(&list->table, kernel->reference);
	if (!listed || !kernel->reference_address)
		return false;
	list->slide = kernel->reference_address - listed;
	return true;
}

enum evidence {
	EVIDENCE_NONE,
	EVIDENCE_FOR,
	EVIDENCE_AGAINST,
};

/* Recent recorders end the kernel's mapping at a symbol, which tells builds apart. */
static bool compare_size(struct kernel_list *list, const struct kernel_identity *kernel,
			 enum evidence *evidence, struct error *err)
{
	static const char *const ends[] = { "_etext", "_edata", "_end" };
	*evidence = EVIDENCE_NONE;
	if (kernel->end - kernel->reference_address > KERNEL_SIZE_LIMIT)
		return true;
	for (size_t i = 0; i < COUNT_OF(ends) && *evidence != EVIDENCE_FOR; i++) {
		if (i && !kernel_list_reach(list, UINT64_MAX, err))
			return false;
		uint64_t end = !i && list->end_of_code ? list->end_of_code
						       : kallsyms_address_of(&list->table, ends[i]);
		if (end)
			*evidence =
				end + list->slide == kernel->end ? EVIDENCE_FOR : EVIDENCE_AGAINST;
	}
	return true;
}

static bool open_given(struct kernel_list *list, const char *path,
		       const struct kernel_identity *kernel, struct error *err)
{
	SCOPED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return FAIL_OS(err, errno, "can't open %s, given with --kallsyms", path);
	if (!kallsyms_read(&list->table, fd, path, err))
		return false;
	if (!list->table.symbols.count) {
		refuse(list,
		       list->table.has_hidden ? "all addresses in the --kallsyms file are zero"
					      : "the --kallsyms file lists no symbols",
		       "copy /proc/kallsyms as root on the recorded machine");
		return true;
	}
	list->origin = LIST_GIVEN;
	enum evidence size = EVIDENCE_NONE;
	if (!find_slide(list, kernel))
		doubt(list, "nothing shows that the --kallsyms file is from the recorded boot");
	else if (!compare_size(list, kernel, &size, err))
		return false;
	if (size == EVIDENCE_AGAINST)
		doubt(list, "the --kallsyms file describes a kernel of another size");
	return true;
}

/* Compressed recordings and streams have no build ids. */
static bool judge_without_id(struct kernel_list *list, const struct module_set *set,
			     const struct kernel_identity *kernel, struct error *err)
{
	enum evidence size;
	if (!compare_size(list, kernel, &size, err))
		return false;
	bool same_place = !list->slide, same_size = size == EVIDENCE_FOR;
	if (same_place && same_size)
		return true;
	if (size != EVIDENCE_AGAINST && (same_place || same_size) && provider_is_same_host(set))
		doubt(list, "the recording has no build id to prove that this kernel is the same");
	else
		refuse_other_kernel(list);
	return true;
}

static bool may_be_running(const struct module_set *set, const struct kernel_identity *kernel,
			   bool *verdict, bool *is_proven, struct error *err)
{
	struct build_id running = { 0 };
	SCOPED(fd) int fd = -1;
	if (!provider_open_path(&fd, err, "/sys/kernel/notes") || !read_build_id(fd, &running, err))
		return false;
	struct utsname host;
	const char *release = set->recording->os_release;
	*is_proven = set->options->live || build_id_matches(&running, &kernel->build_id);
	*verdict = *is_proven || (!(running.size && kernel->build_id.size) && !uname(&host) &&
				  (!release || !strcmp(release, host.release)));
	return true;
}

static bool open_running(struct kernel_list *list, const struct module_set *set,
			 const struct kernel_identity *kernel, struct error *err)
{
	bool is_candidate, is_proven;
	if (!may_be_running(set, kernel, &is_candidate, &is_proven, err))
		return false;
	if (!is_candidate) {
		refuse_other_kernel(list);
		return true;
	}
	if (!provider_open_path(&list->rest.fd, err, "%s", running_list) ||
	    (list->rest.fd >= 0 && !read_code_part(list, err)))
		return false;
	if (!find_slide(list, kernel)) {
		refuse(list, "/proc/kallsyms hides the kernel's addresses from this user",
		       "convert as root, or give a copy that root made with --kallsyms");
		return true;
	}
	list->origin = LIST_RUNNING;
	return is_proven || judge_without_id(list, set, kernel, err);
}

static bool open_cached(struct kernel_list *list, const struct module_set *set,
			const struct kernel_identity *kernel, struct error *err)
{
	SCOPED(fd) int fd = -1;
	if (!provider_open_cached(set, &kernel->build_id, "kallsyms", &fd, err) ||
	    (fd >= 0 && !kallsyms_read(&list->table, fd, "the cached kallsyms", err)))
		return false;
	if (find_slide(list, kernel)) {
		list->origin = LIST_CACHED;
		list->problem = (struct notice){ 0 };
	}
	return true;
}

bool kernel_list_open(struct kernel_list *list, const struct module_set *set,
		      const struct kernel_identity *kernel, struct error *err)
{
	*list = (struct kernel_list){ .rest.fd = -1 };
	if (set->options->kallsyms)
		return open_given(list, set->options->kallsyms, kernel, err);
	if (set->pack) {
		refuse(list, "the pack has no symbols for it", give_a_list);
		return true;
	}
	if (!kernel->reference_address) {
		refuse(list, "the recording does not say where the kernel was loaded",
		       "record as root, or give /proc/kallsyms of that boot with --kallsyms");
		return true;
	}
	return open_running(list, set, kernel, err) &&
	       (list->origin != LIST_NONE || open_cached(list, set, kernel, err));
}

bool kernel_list_has_module(struct kernel_list *list, const char *module, uint64_t start,
			    const struct build_id *id, bool *verdict, struct error *err)
{
	*verdict = false;
	if (list->origin == LIST_NONE || list->slide)
		return true;
	if (!kernel_list_reach(list, UINT64_MAX, err))
		return false;
	uint64_t listed = kallsyms_module_start(&list->table, module);
	/* It may have been loaded anew since, elsewhere or in another version. */
	*verdict = listed && (list->origin == LIST_GIVEN || listed - start < PAGE);
	if (!*verdict || list->origin != LIST_RUNNING || !id->size)
		return true;
	struct build_id running = { 0 };
	SCOPED(fd) int fd = -1;
	if (!provider_open_path(&fd, err, "/sys/module/%s/notes/.note.gnu.build-id", module) ||
	    !read_build_id(fd, &running, err))
		return false;
	*verdict = !running.size || build_id_matches(&running, id);
	return true;
}
