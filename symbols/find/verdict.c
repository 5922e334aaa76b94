#include "symbols/find/verdict.h"

#include "base/text.h"
#include "symbols/find/file_stamp.h"
#include "symbols/find/process_files.h"
#include "symbols/find/provider.h"

#include <sys/sysmacros.h>

#define USE_SYMFS "give a folder that holds the recorded file with --symfs"
#define RECORD_AGAIN USE_SYMFS ", or record again"

static const struct {
	const char *word;
	struct notice problem;
} verdicts[] = {
	[VERDICT_MISSING] = { "missing",
			      { "the file was not found",
				USE_SYMFS ", or use `pconv pack` on the machine that recorded" } },
	[VERDICT_NO_FILE] = { "no-file",
			      { "the code has no file", "nothing can name it after the fact" } },
	[VERDICT_OTHER_VDSO] = { "other-vdso",
				 { "this kernel's vdso is not known to be the recorded one",
				   "use `pconv pack` on the machine that recorded" } },
	[VERDICT_NOT_PACKED] = { "not-packed",
				 { "the file is not in the pack",
				   "pack again on a machine that has it" } },
	[VERDICT_NOT_REGULAR] = { "not-regular", { "the path is not a regular file", USE_SYMFS } },
	[VERDICT_UNREADABLE] = { "unreadable",
				 { "the file can't be read", "run as a user who may read it" } },
	[VERDICT_NOT_ELF] = { "not-elf",
			      { "the file is not an ELF file",
				"if the recorded one was, give a folder that holds it with --symfs",
				PROBLEM_MISMATCHED } },
	[VERDICT_DELETED] = { "deleted", { "the file was deleted while it ran", RECORD_AGAIN } },
	[VERDICT_OTHER_ARCHITECTURE] = { "other-architecture",
					 { "the file is for another architecture", USE_SYMFS,
					   PROBLEM_MISMATCHED } },
	[VERDICT_OTHER_LAYOUT] = { "other-layout",
				   { "the file's code does not fit the recorded mapping",
				     RECORD_AGAIN, PROBLEM_MISMATCHED } },
	[VERDICT_REPLACED] = { "replaced",
			       { "the file was rebuilt or replaced since it was recorded",
				 "record again, or use --symfs / if it is a copy of the same "
				 "file",
				 PROBLEM_MISMATCHED } },
	[VERDICT_OTHER_BUILD_ID] = { "other-build-id",
				     { "the file was rebuilt or replaced: its build id differs",
				       RECORD_AGAIN, PROBLEM_MISMATCHED } },
	[VERDICT_TRUNCATED] = { "cut", { "the file is truncated", USE_SYMFS, PROBLEM_MISMATCHED } },
	[VERDICT_UNVERIFIED] = { "unverified",
				 { "no recorded build id shows that this is the file that ran",
				   "record with `pconv record` or `perf record --buildid-mmap`",
				   PROBLEM_UNVERIFIED } },
	[VERDICT_CHANGED_MEANWHILE] = { "changed-meanwhile",
					{ "the file changed after the recording began, so it may "
					  "not be the one that ran",
					  "record with `pconv record` or `perf record "
					  "--buildid-mmap`",
					  PROBLEM_UNVERIFIED } },
	[VERDICT_SAME] = { "same" },
};

struct notice verdict_problem(enum verdict verdict)
{
	return verdicts[verdict].problem;
}

const char *verdict_word(enum verdict verdict)
{
	return verdicts[verdict].word;
}

enum verdict verdict_from_word(const char *word)
{
	for (size_t i = 0; i < COUNT_OF(verdicts); i++)
		if (!strcmp(word, verdicts[i].word))
			return (enum verdict)i;
	return VERDICT_NOT_PACKED;
}

static bool fits_architecture(const struct module_set *set, const struct elf_file *file)
{
	/* A 32-bit recorder may run on a 64-bit kernel and the reverse, so these are families. */
	static const struct {
		const char *prefix;
		uint16_t machine, sibling;
	} families[] = {
		{ "x86", EM_X86_64, EM_386 },	 { "i386", EM_X86_64, EM_386 },
		{ "i686", EM_X86_64, EM_386 },	 { "aarch64", EM_AARCH64, EM_ARM },
		{ "arm", EM_AARCH64, EM_ARM },	 { "s390", EM_S390, EM_S390 },
		{ "ppc", EM_PPC64, EM_PPC },	 { "powerpc", EM_PPC64, EM_PPC },
		{ "riscv", EM_RISCV, EM_RISCV }, { "mips", EM_MIPS, EM_MIPS },
	};
	const char *arch = set->recording->arch;
	uint16_t machine = file->header.e_machine;
	for (size_t i = 0; arch && i < COUNT_OF(families); i++)
		if (text_starts_with(arch, families[i].prefix))
			return machine == families[i].machine || machine == families[i].sibling;
	return true;
}

/* A mapping lies within one code segment, or starts at offset 0 to reserve room for the file. */
static bool fits_mapping(const struct image_request *request, const struct elf_file *file)
{
	uint64_t offset = request->file_offset - file->zip.start;
	GElf_Phdr segment;
	for (size_t i = 0; elf_file_next_segment(file, &i, PT_LOAD, &segment);) {
		uint64_t page = segment.p_align > 4096 ? 65536 : 4096;
		uint64_t end = align_up(segment.p_offset + segment.p_memsz, page);
		if ((segment.p_flags & PF_X) && offset >= (segment.p_offset & -page) &&
		    add_saturating(offset, request->length) <= end)
			return true;
	}
	return !offset;
}

static const struct stat *status_on_disk(const struct elf_file *file)
{
	return file->zip.start ? &file->zip.status : &file->status;
}

static bool is_after_recording(const struct module_set *set, struct timespec time)
{
	/* tar and zip round a recording's time down, to one second and to two. */
	uint64_t end = add_saturating(set->written_ns, set->written_ns % SECOND ? 0 : 2 * SECOND);
	return set->written_ns && file_time_ns(time) > end;
}

static bool may_be_after_mapping(const struct image_request *request, struct timespec time)
{
	return request->first_mapped.earliest &&
	       file_time_ns(time) > request->first_mapped.earliest;
}

static bool is_after_mapping(const struct module_set *set, const struct image_request *request,
			     struct timespec time)
{
	return is_after_recording(set, time) ||
	       (request->first_mapped.is_exact && may_be_after_mapping(request, time));
}

/* A modification time may be set to the future, but every write moves the change time. */
static bool is_newer_than_mapping(const struct module_set *set, const struct image_request *request,
				  const struct elf_file *file)
{
	return is_after_mapping(set, request, status_on_disk(file)->st_mtim) &&
	       is_after_mapping(set, request, status_on_disk(file)->st_ctim);
}

bool was_written_meanwhile(const struct module_set *set, const struct image_request *request,
			   const struct stat *status)
{
	/* perf moves the change time itself, when it links the file into its cache. */
	struct timespec time = status->st_nlink > 1 ? status->st_mtim : status->st_ctim;
	return may_be_after_mapping(request, time) &&
	       may_be_after_mapping(request, status->st_ctim) && !is_after_recording(set, time);
}

/* Devices are not compared: overlayfs and btrfs tell stat() one, and perf events another. */
bool is_mapped_file(const struct module_set *set, const struct image_request *request,
		    const struct elf_file *file)
{
	if (!request->inode || request->inode != status_on_disk(file)->st_ino ||
	    generations_differ(file->zip.start ? file->zip.generation
					       : file_generation(stable_file_fd(file->stable)),
			       request->generation))
		return false;
	enum stamp_match stamp = file_stamp_compare(request->generation, status_on_disk(file));
	return stamp == STAMP_ABSENT ? !is_newer_than_mapping(set, request, file)
				     : stamp >= STAMP_FITS;
}

/* `cp -p` over a file leaves the same traces as chmod or a new link does. */
static enum verdict verdict_on_mapped_file(const struct module_set *set,
					   const struct image_request *request,
					   const struct stat *status)
{
	/* Deleting a file moves its change time, which then tells nothing. */
	struct timespec changed = status->st_nlink ? status->st_ctim : status->st_mtim;
	if (file_stamp_is_in(request->generation) || is_after_recording(set, changed))
		return VERDICT_UNVERIFIED;
	return may_be_after_mapping(request, changed) ? VERDICT_CHANGED_MEANWHILE : VERDICT_SAME;
}

static enum verdict verdict_without_build_id(const struct module_set *set,
					     const struct image_request *request,
					     const struct elf_file *file)
{
	if (!fits_architecture(set, file))
		return VERDICT_OTHER_ARCHITECTURE;
	if (file_stamp_compare(request->generation, status_on_disk(file)) == STAMP_MATCHES)
		return VERDICT_SAME;
	if (is_mapped_file(set, request, file))
		return verdict_on_mapped_file(set, request, status_on_disk(file));
	if (set->options->symfs || request->given_path)
		return VERDICT_UNVERIFIED;
	if (text_ends_with(request->path, DELETED_SUFFIX))
		return VERDICT_DELETED;

	bool same_host = provider_is_same_host(set);
	bool same_device = request->inode &&
			   major(status_on_disk(file)->st_dev) == request->major &&
			   minor(status_on_disk(file)->st_dev) == request->minor;
	if (same_device && (same_host || !set->recording->hostname))
		return VERDICT_REPLACED;
	if ((same_host && is_newer_than_mapping(set, request, file)) ||
	    (request->inode == status_on_disk(file)->st_ino &&
	     file_stamp_is_in(request->generation)))
		return VERDICT_REPLACED;
	return fits_mapping(request, file) ? VERDICT_UNVERIFIED : VERDICT_OTHER_LAYOUT;
}

enum verdict verdict_on(const struct module_set *set, const struct image_request *request,
			const struct elf_file *file)
{
	if (!elf_file_is_open(file))
		return VERDICT_NOT_ELF;
	if (elf_file_is_truncated(file))
		return VERDICT_TRUNCATED;
	if (request->build_id.size && !build_id_matches(&request->build_id, &file->build_id))
		return VERDICT_OTHER_BUILD_ID;
	if (request->build_id.size && !request->path_is_reused)
		return VERDICT_SAME;
	/* What a recorder unwinds and names is stored for good, and no warning goes with it. */
	enum verdict verdict = verdict_without_build_id(set, request, file);
	return set->options->live && verdict == VERDICT_UNVERIFIED ? VERDICT_REPLACED : verdict;
}

enum verdict verdict_on_running(const struct module_set *set, const struct image_request *request,
				const struct elf_file *file)
{
	/* A process runs what its file holds now, so the change time may be left aside. */
	if (elf_file_is_open(file) && !request->build_id.size &&
	    file_stamp_compare(request->generation, status_on_disk(file)) >= STAMP_FITS)
		return VERDICT_SAME;
	return verdict_on(set, request, file);
}
