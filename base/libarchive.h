/* libarchive: the functions of that library, which few runs need, loaded on demand. */
#pragma once

#include "base/on_demand.h"

#include <archive.h>
#include <archive_entry.h>

#define LIBARCHIVE_FUNCTIONS(X)                       \
	X(archive_entry_filetype)                     \
	X(archive_entry_free)                         \
	X(archive_entry_hardlink)                     \
	X(archive_entry_size)                         \
	X(archive_entry_size_is_set)                  \
	X(archive_entry_new)                          \
	X(archive_entry_pathname)                     \
	X(archive_entry_set_filetype)                 \
	X(archive_entry_set_pathname)                 \
	X(archive_entry_set_perm)                     \
	X(archive_entry_set_size)                     \
	X(archive_errno)                              \
	X(archive_error_string)                       \
	X(archive_filter_bytes)                       \
	X(archive_filter_count)                       \
	X(archive_read_data)                          \
	X(archive_read_free)                          \
	X(archive_read_header_position)               \
	X(archive_read_new)                           \
	X(archive_read_next_header)                   \
	X(archive_read_open)                          \
	X(archive_read_set_seek_callback)             \
	X(archive_read_support_filter_bzip2)          \
	X(archive_read_support_format_empty)          \
	X(archive_read_support_format_raw)            \
	X(archive_read_support_format_tar)            \
	X(archive_read_support_format_zip_seekable)   \
	X(archive_read_support_format_zip_streamable) \
	X(archive_write_add_filter_zstd)              \
	X(archive_write_close)                        \
	X(archive_write_data)                         \
	X(archive_write_free)                         \
	X(archive_write_header)                       \
	X(archive_write_new)                          \
	X(archive_write_open)                         \
	X(archive_write_set_bytes_in_last_block)      \
	X(archive_write_set_format_gnutar)

struct libarchive {
	LIBARCHIVE_FUNCTIONS(ON_DEMAND_POINTER)
};

MUST_CHECK static inline bool libarchive_load(struct libarchive *lib, struct error *err)
{
	if (ON_DEMAND_LOAD(LIBARCHIVE_SONAME, LIBARCHIVE_FUNCTIONS, lib, err))
		return true;
	error_hint(err, "install libarchive, which packs and tar, zip and bzip2 files need");
	return false;
}
