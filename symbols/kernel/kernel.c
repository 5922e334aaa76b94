/*
 * kernel: the modules for a kernel, for its loadable modules, and for the code, such as BPF
 * programs, that KSYMBOL records announce. In the first two an offset is the recorded address.
 */
#include "base/scoped.h"
#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/elf/image.h"
#include "symbols/embedded.h"
#include "symbols/find/provider.h"
#include "symbols/kernel/kernel_list.h"

#include <stdio.h>

enum {
	NAME_LIMIT = 128,
};

static const char core_name[] = "[kernel.kallsyms]";

struct kernel_module {
	struct module module;
	const char *tag; /* as kallsyms names the module; "" for the kernel proper */
	uint64_t start;
	struct kernel_identity identity; /* of the kernel proper, from which modules copy it */

	/* The lock in kernel_modules guards these. */
	bool is_loaded;
	struct image_request request;
	struct image *image;
	struct kallsyms packed;
	struct embedded_symbols embedded;
	struct kernel_list *list; /* unless one of the three above has the names */
	uint64_t slide;		  /* recorded address minus that in the image or the list */

	struct arena names;
};

/* Mapping never takes the lock, so it goes on while another thread loads the symbols. */
struct kernel_modules {
	struct intern keys;
	ARRAY(struct kernel_module *) by_key;
	struct kernel_module *_Atomic core; /* the kernel proper that was mapped last */

	pthread_mutex_t lock; /* for the members below */
	bool has_list;
	struct kernel_list list;
	uint64_t list_reference; /* the reference address for which its slide was found */
};

void kernel_modules_free(struct kernel_modules *kernel)
{
	if (!kernel)
		return;
	if (kernel->has_list)
		kernel_list_close(&kernel->list);
	intern_free(&kernel->keys);
	free(kernel->by_key.items);
	pthread_mutex_destroy(&kernel->lock);
	free(kernel);
}

/* Loading. */

static bool is_core(const struct kernel_module *self)
{
	return !self->tag[0];
}

static bool find_header_id(struct module_set *set, const char *path, struct build_id *id,
			   struct error *err)
{
	size_t count = 1;
	return id->size || module_set_build_ids(set, path, id, &count, err);
}

static bool find_build_ids(struct kernel_module *self, struct error *err)
{
	struct module_set *set = self->module.set;
	const struct kernel_module *core = set->kernel->core;
	if (!is_core(self) && core)
		self->identity = core->identity;
	struct build_id *kernel_id = &self->identity.build_id;
	if (!find_header_id(set, core_name, kernel_id, err))
		return false;
	/* A recorder that found a vmlinux lists the kernel under that path. */
	for (size_t i = 0; !kernel_id->size && i < set->recording->build_ids.count; i++) {
		const struct build_id_entry *entry = &set->recording->build_ids.items[i];
		if (entry->mode == MODE_KERNEL &&
		    text_starts_with(text_base_name(entry->path), "vmlinu"))
			*kernel_id = entry->id;
	}
	if (is_core(self))
		self->module.build_id = *kernel_id;
	return find_header_id(set, self->module.info.path, &self->module.build_id, err);
}

static void name_in_pack(const struct kernel_module *self, char name[2 * NAME_LIMIT])
{
	if (is_core(self))
		snprintf(name, 2 * NAME_LIMIT, "kernel/kallsyms");
	else
		snprintf(name, 2 * NAME_LIMIT, "kernel/modules/%s.kallsyms", self->tag);
}

static bool load_packed(struct kernel_module *self, struct error *err)
{
	const struct module_set *set = self->module.set;
	if (!set->pack || set->options->kallsyms)
		return true;
	char name[2 * NAME_LIMIT];
	name_in_pack(self, name);
	SCOPED(fd) int fd = -1;
	bool is_doubted;
	if (!module_set_has_doubt(set, name, &is_doubted, err))
		return false;
	if (is_doubted)
		self->module.problem = (struct notice){
			"the packed symbols were not shown to be those of the recorded kernel",
			"give /proc/kallsyms of the recorded boot with --kallsyms",
			PROBLEM_UNVERIFIED
		};
	return provider_open_packed(set, name, &fd, err) &&
	       (fd < 0 || kallsyms_read(&self->packed, fd, name, err));
}

static bool load_embedded(struct kernel_module *self, struct error *err)
{
	struct module_set *set = self->module.set;
	return set->options->kallsyms ||
	       embedded_symbols_load(set, self->module.info.path, &self->embedded, err);
}

static bool load_list(struct kernel_module *self, struct error *err)
{
	struct kernel_modules *kernel = self->module.set->kernel;
	struct kernel_list *list = &kernel->list;
	if (!kernel->has_list) {
		if (!kernel_list_open(list, self->module.set, &self->identity, err)) {
			kernel_list_close(list);
			return false;
		}
		kernel->has_list = true;
		kernel->list_reference = self->identity.reference_address;
	}
	self->module.problem = list->problem;
	if (list->origin == LIST_NONE)
		return true;

	bool is_listed = true;
	if (is_core(self))
		self->slide =
			list->slide + self->identity.reference_address - kernel->list_reference;
	else if (!kernel_list_has_module(list, self->tag, self->start, &self->module.build_id,
					 &is_listed, err))
		return false;
	if (is_listed)
		self->list = list;
	else
		self->module.problem = (struct notice){
			"the kernel's symbols are from another boot, or lack this module as it was",
			"give a copy of /proc/kallsyms from the time of recording with --kallsyms",
			PROBLEM_MISMATCHED,
		};
	return true;
}

static bool load_vmlinux(struct kernel_module *self, struct error *err)
{
	struct module_set *set = self->module.set;
	const struct kernel_identity *identity = &self->identity;
	const char *given = set->options->vmlinux, *release = set->recording->os_release;
	bool is_provable = identity->build_id.size && identity->reference_address;
	if (!given && (set->options->kallsyms || !(is_provable || set->pack)))
		return true;

	char path[NAME_LIMIT];
	snprintf(path, sizeof path, "/boot/vmlinux-%s", release ? release : "unknown");
	self->request = (struct image_request){ .path = module_keep(&self->module, path, err),
						.build_id = identity->build_id,
						.given_path = given };
	struct notice problem = { 0 };
	if (!self->request.path || !image_find(set, &self->request, &self->image, &problem, err))
		return false;

	uint64_t linked = 0;
	if (self->image && !image_symbol_address(self->image, identity->reference, &linked)) {
		self->image = NULL;
		problem = (struct notice){ "it has no kernel's symbols" };
	}
	if (!self->image) {
		if (given)
			notify(set->options->notifier, NOTICE_WARNING,
			       "%s, given with --vmlinux, is not used: %s", given,
			       problem.text ? problem.text : "it can't be read");
		return true;
	}
	self->slide = identity->reference_address ? identity->reference_address - linked : 0;
	if (!is_provable)
		self->module.problem = (struct notice){
			"the recording lacks the build id or the address to check vmlinux against",
			"record as root and with build ids", PROBLEM_UNVERIFIED
		};
	return true;
}

/* A .ko file gives names to the module's .text, wherever that was loaded. */
static bool load_module_file(struct kernel_module *self, struct error *err)
{
	const struct module *module = &self->module;
	if (!module->build_id.size)
		return true;
	self->request =
		(struct image_request){ .path = module->info.path, .build_id = module->build_id };
	struct notice problem = { 0 };
	if (!image_find(self->module.set, &self->request, &self->image, &problem, err))
		return false;
	if (self->image) {
		self->slide = self->start;
		self->module.problem = problem;
	}
	return true;
}

static bool has_names(const struct kernel_module *self)
{
	return self->image || self->list || self->packed.symbols.count ||
	       self->embedded.table.symbols.count;
}

static bool load(struct kernel_module *self, struct error *err)
{
	if (self->is_loaded)
		return true;
	pthread_mutex_lock(&self->module.lock);
	self->is_loaded = find_build_ids(self, err) &&
			  (!is_core(self) || load_vmlinux(self, err)) &&
			  (has_names(self) || load_packed(self, err)) &&
			  (has_names(self) || load_embedded(self, err)) &&
			  (has_names(self) || load_list(self, err)) &&
			  (has_names(self) || is_core(self) || load_module_file(self, err));
	pthread_mutex_unlock(&self->module.lock);
	return self->is_loaded;
}

/* The calls on a module. */

static bool give_name(struct source_frames *frames, const char *name, struct error *err)
{
	return (name && ARRAY_PUSH(frames, (struct source_frame){ .function = name })) ||
	       FAIL_MEMORY(err);
}

static bool find_frames(struct kernel_module *self, uint64_t offset, struct source_frames *frames,
			struct error *err)
{
	if (!load(self, err))
		return false;
	uint64_t address = offset - self->slide;
	if (self->image)
		return image_symbolize(self->image, address, frames, err);
	if (self->embedded.table.symbols.count) {
		const char *name;
		/* hiperf takes Arm's mapping symbols, such as $a, for functions. */
		return symbol_table_find(&self->embedded.table, address, &name, err) &&
		       (!name || name[0] == '$' || give_name(frames, name, err));
	}
	if (self->list && !kernel_list_reach(self->list, address, err))
		return false;
	const struct kallsyms *table = self->list ? &self->list->table : &self->packed;
	const struct kernel_symbol *symbol = kallsyms_find(table, self->tag, address);
	return !symbol || give_name(frames, demangle(symbol->name, &self->names), err);
}

static bool symbolize(struct module *module, uint64_t offset, struct source_frames *frames,
		      struct error *err)
{
	struct kernel_module *self = (struct kernel_module *)module;
	pthread_mutex_lock(&module->set->kernel->lock);
	bool ok = find_frames(self, offset, frames, err);
	pthread_mutex_unlock(&module->set->kernel->lock);
	return ok;
}

/* A pack gets the symbols at their recorded addresses, so its reader needs no slide. */
static bool write_symbols(struct kernel_module *self, struct buffer *text, struct error *err)
{
	if (!load(self, err) || (self->list && !kernel_list_reach(self->list, UINT64_MAX, err)))
		return false;
	kallsyms_write(self->list ? &self->list->table : &self->packed, self->tag, self->slide,
		       text);
	return !text->failed || FAIL_MEMORY(err);
}

static bool export(struct module *module, const struct file_sink *sink, struct error *err)
{
	struct kernel_module *self = (struct kernel_module *)module;
	SCOPED(buffer) struct buffer text = { 0 };
	pthread_mutex_lock(&module->set->kernel->lock);
	bool ok = write_symbols(self, &text, err);
	pthread_mutex_unlock(&module->set->kernel->lock);
	if (!ok)
		return false;
	if (self->image)
		return image_export(module->set, &self->request, sink, err);
	char name[2 * NAME_LIMIT];
	name_in_pack(self, name);
	if (!text.size)
		return true;
	return module_set_export_once(module->set, sink, name, -1,
				      (struct bytes){ text.data, text.size }, err) &&
	       (!notice_is(&module->problem, PROBLEM_UNVERIFIED) ||
		module_set_export_doubt(module->set, sink, name, err));
}

/* With stored names, nothing was loaded, and only --vmlinux is worth a look. */
static bool code_file(struct module *module, struct code_file *file, struct error *err)
{
	struct kernel_module *self = (struct kernel_module *)module;
	if (!is_core(self))
		return true;
	pthread_mutex_lock(&module->set->kernel->lock);
	bool ok = !module->set->options->vmlinux || load(self, err);
	if (self->image)
		*file = (struct code_file){ self->image, true, -self->slide, module->problem };
	else
		file->problem =
			(struct notice){ "the kernel's code is not in the recording",
					 "give the recorded kernel's image with --vmlinux" };
	pthread_mutex_unlock(&module->set->kernel->lock);
	return ok;
}

static void release(struct module *module)
{
	struct kernel_module *self = (struct kernel_module *)module;
	kallsyms_free(&self->packed);
	symbol_table_free(&self->embedded.table);
	arena_free(&self->names);
}

static const struct module_ops kernel_ops = {
	.symbolize = symbolize,
	.code_file = code_file,
	.export = export,
	.release = release,
};

/* A KSYMBOL record holds all that there is to know. */
static bool symbolize_announced(struct module *module, uint64_t offset,
				struct source_frames *frames, struct error *err)
{
	(void)offset;
	return !module->info.name[0] || give_name(frames, module->info.name, err);
}

static bool export_nothing(struct module *module, const struct file_sink *sink, struct error *err)
{
	(void)module, (void)sink, (void)err;
	return true;
}

static const struct module_ops announced_ops = {
	.symbolize = symbolize_announced,
	.export = export_nothing,
	.release = release,
};

/* Mapping. */

enum kernel_part module_kernel_part(const struct module *module)
{
	if (module->ops == &announced_ops)
		return KERNEL_ANNOUNCED;
	return is_core((const struct kernel_module *)module) ? KERNEL_PROPER : KERNEL_LOADABLE;
}

/* The module of that path and place; `is_new` tells the caller to fill it in. */
static struct kernel_module *find_module(struct module_set *set, const struct module_ops *ops,
					 const char *path, const char *name, uint64_t place,
					 bool *is_new, struct error *err)
{
	struct kernel_modules *kernel = set->kernel;
	SCOPED(buffer) struct buffer key = { 0 };
	buffer_append_uint(&key, place, 8);
	buffer_append_uint(&key, ops == &kernel_ops, 1);
	buffer_append_text(&key, path);
	uint32_t index = key.failed ? NO_INDEX : intern_find(&kernel->keys, key.data, key.size);
	*is_new = index >= kernel->by_key.count;
	if (!*is_new)
		return kernel->by_key.items[index];

	struct kernel_module *self = (struct kernel_module *)module_set_add(
		set, sizeof *self, ops, MODULE_KERNEL, path, name, err);
	if (!self || key.failed || !ARRAY_RESERVE(&kernel->by_key, kernel->by_key.count + 1) ||
	    intern_add(&kernel->keys, key.data, key.size) == NO_INDEX) {
		error_set_no_memory(err);
		return NULL;
	}
	kernel->by_key.items[kernel->by_key.count++] = self;
	self->tag = "";
	self->identity.reference = "_text";
	return self;
}

static bool map_announced(struct module_set *set, const struct rec_ksymbol *symbol,
			  struct mapping *mapping, struct error *err)
{
	if (symbol->flags & KSYMBOL_REMOVED)
		return true;
	bool is_new;
	struct kernel_module *self =
		find_module(set, &announced_ops, symbol->name, symbol->name, 0, &is_new, err);
	if (!self)
		return false;
	*mapping = (struct mapping){ .start = symbol->address,
				     .end = add_saturating(symbol->address, symbol->length),
				     .module = &self->module };
	return true;
}

/* The name is "[kernel.kallsyms]SYMBOL", with that symbol's address as the file offset. */
static bool map_core(struct module_set *set, const struct rec_mmap *mmap, struct mapping *mapping,
		     struct error *err)
{
	/* Old recorders give no length, or one that wraps, or start at 0. */
	if (!mmap->length)
		mapping->end = UINT64_MAX;
	bool is_new;
	struct kernel_module *self = find_module(set, &kernel_ops, core_name, core_name,
						 mmap->file_offset, &is_new, err);
	if (!self)
		return false;
	mapping->module = &self->module;
	if (!is_new)
		return true;
	const char *symbol =
		text_starts_with(mmap->path, core_name) ? mmap->path + strlen(core_name) : "";
	const char *reference = module_keep(&self->module, symbol[0] ? symbol : "_text", err);
	if (!reference)
		return false;
	self->module.build_id = mmap->build_id;
	self->identity = (struct kernel_identity){ mmap->build_id, reference, mmap->file_offset,
						   mapping->end };
	set->kernel->core = self;
	return true;
}

/* From "/lib/modules/6.1/snd-pcm.ko.xz" or "[snd_pcm]" to "snd_pcm". */
static void tag_of(const char *path, char tag[NAME_LIMIT])
{
	const char *name = text_base_name(path);
	name += name[0] == '[';
	snprintf(tag, NAME_LIMIT, "%.*s", (int)strcspn(name, ".]"), name);
	for (char *dash = tag; (dash = strchr(dash, '-'));)
		*dash = '_';
	if (!tag[0])
		snprintf(tag, NAME_LIMIT, "module");
}

static bool map_module(struct module_set *set, const struct rec_mmap *mmap, struct mapping *mapping,
		       struct error *err)
{
	char tag[NAME_LIMIT], name[NAME_LIMIT + 2];
	tag_of(mmap->path, tag);
	snprintf(name, sizeof name, "[%s]", tag);
	bool is_new;
	struct kernel_module *self =
		find_module(set, &kernel_ops, mmap->path, name, mmap->start, &is_new, err);
	if (!self)
		return false;
	mapping->module = &self->module;
	if (!is_new)
		return true;
	const char *kept_tag = module_keep(&self->module, tag, err);
	if (!kept_tag)
		return false;
	self->tag = kept_tag;
	self->start = mmap->start;
	self->module.build_id = mmap->build_id;
	return true;
}

static bool is_core_path(const char *path)
{
	return text_starts_with(path, "[kernel") ||
	       text_starts_with(text_base_name(path), "vmlinu");
}

/* A new kernel is a revision, because loadable modules are checked against the latest one. */
bool kernel_map_revises(const struct module_set *set, const struct record *record)
{
	if (!set->kernel || (record->raw.misc & MISC_CPU_MODE) != MODE_KERNEL ||
	    !is_core_path(record->mmap.path))
		return false;
	const struct kernel_module *core = set->kernel->core;
	return !core || core->identity.reference_address != record->mmap.file_offset;
}

bool kernel_map(struct module_set *set, const struct record *record, struct mapping *mapping,
		struct error *err)
{
	if (!set->kernel) {
		set->kernel = malloc(sizeof *set->kernel);
		if (!set->kernel)
			return FAIL_MEMORY(err);
		*set->kernel = (struct kernel_modules){ .lock = PTHREAD_MUTEX_INITIALIZER };
	}
	if (record->raw.type == RECORD_KSYMBOL)
		return map_announced(set, &record->ksymbol, mapping, err);

	const struct rec_mmap *mmap = &record->mmap;
	if ((record->raw.misc & MISC_CPU_MODE) == MODE_GUEST_KERNEL)
		return true; /* nothing here names a guest's code */
	/*
	 * This is a second mapping of a kernel page. Its file offset is the page's usual address.
	 */
	if (!strcmp(mmap->path, "__entry_SYSCALL_64_trampoline")) {
		struct kernel_module *core = set->kernel->core;
		mapping->module = core ? &core->module : NULL;
		return true;
	}
	mapping->offset = mapping->start;
	if (is_core_path(mmap->path))
		return map_core(set, mmap, mapping, err);
	return map_module(set, mmap, mapping, err);
}
