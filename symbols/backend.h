/* backend: what the kinds of module share. Private to symbols/. */
#pragma once

#include "base/intern.h"
#include "symbols/code_file.h"
#include "symbols/module_set.h"

#include <pthread.h>

#define SECOND UINT64_C(1000000000)

/* As the calls in module.h. All but `symbolize` and `export` may be NULL. */
struct module_ops {
	bool (*pin)(struct module *module, uint64_t *offset, uint64_t time, bool *is_lasting,
		    struct error *err);
	struct code_moment (*unpin)(struct module *module, uint64_t offset);
	bool (*round_down)(struct module *module, uint64_t *offset, struct error *err);
	bool (*symbolize)(struct module *module, uint64_t offset, struct source_frames *frames,
			  struct error *err);
	bool (*symbolize_all)(struct module *module, const uint64_t *offsets, size_t count,
			      unsigned jobs, struct source_frames *frames, uint32_t *ends,
			      struct error *err);
	bool (*symbol_name)(struct module *module, uint64_t offset, const char **name,
			    struct error *err);
	bool (*unwind_rule)(struct module *module, uint64_t offset, const struct unwind_rule **rule,
			    struct error *err);
	bool (*function_address)(struct module *module, uint64_t offset, uint64_t *address,
				 struct error *err);
	bool (*function_start)(struct module *module, uint64_t offset, uint64_t *start,
			       struct error *err);
	bool (*generated_rule)(struct module *module, uint64_t address, uint64_t time,
			       const struct unwind_rule **rule, bool *is_lasting,
			       struct error *err);
	bool (*may_lack_inlines)(struct module *module);
	bool (*refresh)(struct module *module, struct error *err);
	bool (*read_code)(struct module *module, uint64_t offset, size_t size, uint8_t *code,
			  bool *was_read, struct error *err);
	bool (*code_file)(struct module *module, struct code_file *file, struct error *err);
	bool (*export)(struct module *module, const struct file_sink *sink, struct error *err);
	void (*release)(struct module *module); /* frees what it holds, not the module itself */

	/* For module_set_sweep(). A kind without `may_go` always stays. */
	bool (*may_go)(const struct module *module);
	struct module *(*needs)(const struct module *module);
};

/* The 2^32 offsets from here on stand for stored names, so no `pin` may give them. */
#define PINNED_TO_STORED (BIT(63) | BIT(60))

/* What became of an offset in a module that has stored names. */
enum stored_use {
	STORED_WHOLLY,
	STORED_AS_STRIPPED,
	STORED_IN_PART, /* the module's own answer was used */
};

/* The first member of each kind's own struct. */
struct module {
	const struct module_ops *ops;
	struct module_set *set;
	struct module_info info;
	struct module_key
		key; /* starts as the path; the backend adds to it when it makes the module */
	_Atomic uint32_t stored_as_plus_one;
	_Atomic unsigned stored_uses; /* a bit for each stored_use */
	unsigned idle_sweeps;	      /* since it was last held */
	struct intern texts;	      /* of module_keep(), under the set's lock */

	pthread_mutex_t lock; /* for the members below, and whatever the backend adds to them */
	struct build_id build_id;
	struct notice problem; /* its text is static, or from module_keep() */
};

struct module_set {
	struct image_cache *images;
	const struct symbol_options *options;
	const struct recording *recording;
	const struct file_source *pack;	 /* or NULL */
	uint64_t created_ns, written_ns; /* see module_set_written_at() */
	uint64_t next_release_ns;	 /* on the monotonic clock */

	/* Only the thread that maps may use these. A sweep leaves NULL in the unused places. */
	ARRAY(struct module *) modules;
	ARRAY(uint32_t) unused_indexes;

	/* Each backend's own state, NULL until it makes it. */
	struct elf_modules *elf;
	struct kernel_modules *kernel;
	struct jit_modules *jit;

	pthread_mutex_t lock; /* for the members below, which modules use as they load */
	struct intern texts;
	struct map build_id_by_path;	  /* from a number in `texts` to the path's last build id */
	ARRAY(uint32_t) earlier_build_id; /* for each build id, the one before it with its path */
	struct map embedded_by_path;	  /* from a feature and a number in `texts` to a position */
	struct intern exported;		  /* the names that a pack was given */
};

/* Adds a zeroed struct of `size` bytes that starts with a module. Copies `path` and `name`. */
struct module *module_set_add(struct module_set *set, size_t size, const struct module_ops *ops,
			      enum module_kind kind, const char *path, const char *name,
			      struct error *err);

/* module_symbolize_all() without the stored names. */
MUST_CHECK bool module_symbolize_own(struct module *module, const uint64_t *offsets, size_t count,
				     unsigned jobs, struct source_frames *frames, uint32_t *ends,
				     struct error *err);

extern const struct notice stripped_file_problem;

/* A copy that lives as long as the module. Any thread may call it. */
const char *module_keep(struct module *module, const char *text, struct error *err);

/*
 * The build ids that the recording's header gives for `path`, latest first. `count` holds the room
 * in `ids`, and then their number. Ask when loading: in the pipe layout they come late.
 */
MUST_CHECK bool module_set_build_ids(struct module_set *set, const char *path, struct build_id *ids,
				     size_t *count, struct error *err);

/* Offers a file to `sink`, unless one of that name was offered before. */
MUST_CHECK bool module_set_export_once(struct module_set *set, const struct file_sink *sink,
				       const char *name, int fd, struct bytes contents,
				       struct error *err);

/* A pack can mark its entry `name` as unverified. These write and read that mark. */
MUST_CHECK bool module_set_export_doubt(struct module_set *set, const struct file_sink *sink,
					const char *name, struct error *err);
MUST_CHECK bool module_set_has_doubt(const struct module_set *set, const char *name, bool *verdict,
				     struct error *err);

/* Whether two ids are the same but for zeros at the end, with which old writers pad them. */
bool build_id_matches(const struct build_id *a, const struct build_id *b);

/* Takes the padding off an id of 8 or 16 bytes. */
struct build_id build_id_without_padding(const struct build_id *id);

enum {
	BUILD_ID_TEXT_SIZE = 41,
};

void build_id_to_text(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE]);

/*
 * module_set_map() hands each record to one backend, with `mapping` zeroed for a KSYMBOL record,
 * and otherwise holding the record's range and file offset. Each backend's `revises` function
 * is its part of module_set_map_revises().
 */

/* Executable mappings of files and of the vdso. */
MUST_CHECK bool elf_map(struct module_set *set, const struct record *record,
			struct mapping *mapping, struct error *err);
MUST_CHECK bool elf_foresee(struct module_set *set, const struct record *record, struct error *err);
bool elf_map_revises(const struct module_set *set, const struct record *record);
MUST_CHECK bool elf_modules_index_anew(struct module_set *set,
				       struct error *err); /* after a sweep */
void elf_modules_free(struct elf_modules *elf);		   /* accepts NULL */

/* MMAP and MMAP2 records of a kernel, the host's or a guest's, and KSYMBOL records. */
MUST_CHECK bool kernel_map(struct module_set *set, const struct record *record,
			   struct mapping *mapping, struct error *err);
bool kernel_map_revises(const struct module_set *set, const struct record *record);
void kernel_modules_free(struct kernel_modules *kernel); /* accepts NULL */

/* Executable mappings for which mapping_is_generated() holds. */
MUST_CHECK bool jit_map(struct module_set *set, const struct record *record,
			struct mapping *mapping, struct error *err);

/* A mapping of a file named jit-PID.dump, by which a runtime says where its jitdump is. */
MUST_CHECK bool jit_announce_dump(struct module_set *set, const struct record *record,
				  struct error *err);
bool jit_dump_revises(const struct module_set *set, const struct record *record);

/* As module_set_fork_jit(). */
struct module *jit_fork(struct module_set *set, struct module *inherited, int32_t child_pid,
			uint64_t time, struct error *err);
void jit_modules_free(struct jit_modules *jit); /* accepts NULL */
