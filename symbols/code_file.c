#include "symbols/code_file.h"

#include "symbols/find/finder.h"
#include "symbols/stored.h"

static const struct elf_file *binary_of(const struct code_file *file)
{
	return &image_files(file->image)->of[ELF_BINARY];
}

bool module_code_file(struct module *module, struct code_file *file, struct error *err)
{
	*file = (struct code_file){ 0 };
	if (module->ops->code_file && !module->ops->code_file(module, file, err))
		return false;
	if (file->image && !notice_is(&file->problem, PROBLEM_UNVERIFIED))
		file->problem = (struct notice){ 0 };

	if (file->image && image_is_debug_only(file->image))
		*file = (struct code_file){
			.problem = { "only its debug file was found",
				     "give a folder that holds the recorded file with --symfs" }
		};
	else if (file->problem.text && stored_module(module) != NO_INDEX)
		file->image = NULL; /* stored names were preferred to such a file */
	else if (!file->image && !file->problem.text)
		file->problem.text = module->info.kind == MODULE_JIT
					     ? "it was made at run time, and no file holds it"
					     : "no file holds its code";
	return true;
}

bool code_file_address(const struct code_file *file, uint64_t offset, uint64_t *address)
{
	*address = offset + file->bias;
	return file->has_bias || image_address_of(file->image, offset, address);
}

bool code_file_function(const struct code_file *file, uint64_t address, struct code_range *range,
			struct error *err)
{
	return image_function_range(file->image, address, &range->start, &range->end, err);
}

bool code_file_read(const struct code_file *file, struct code_range range, struct buffer *code,
		    struct error *err)
{
	const struct elf_file *binary = binary_of(file);
	uint64_t offset, left;
	if (!elf_file_locate(binary, range.start, &offset, &left))
		return elf_file_check(binary, err);
	size_t size = size_in_memory(MIN(range.end - range.start, left));
	uint8_t *room = buffer_reserve(code, size);
	if (!room)
		return FAIL_MEMORY(err);
	if (stable_file_read(binary->stable, offset, size, room))
		code->size += size;
	return elf_file_check(binary, err);
}

bool code_file_symbolize(const struct code_file *file, const uint64_t *addresses, size_t count,
			 struct source_frames *frames, uint32_t *ends, struct error *err)
{
	return image_symbolize_all(file->image, addresses, count, 1, frames, ends, err);
}
