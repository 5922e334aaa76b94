/*
 * dwarf_package: a .dwp file, which holds the contents of all of a binary's .dwo files.
 *
 * libdw reads none before 0.191, and then only by mapping a file that it finds itself. So this cuts
 * one unit out as a .dwo file of its own. Nothing is read until a unit is asked for. Any thread may
 * use a package. A lack of memory shows in elf_file_check().
 */
#pragma once

#include "base/buffer.h"
#include "symbols/elf/elf_file.h"

struct dwarf_package;

struct dwarf_package *dwarf_package_new(const struct elf_file *file,
					struct error *err); /* borrows `file` */
void dwarf_package_free(struct dwarf_package *package);	    /* accepts NULL */

/* Fills the empty `dwo`. False if the package lacks a unit with this id, or it can't be read. */
bool dwarf_package_extract(struct dwarf_package *package, uint64_t id, struct buffer *dwo);
