/* notes: finds the build id among ELF notes. */
#pragma once

#include "base/cursor.h"
#include "format/record.h"

/* Empty if there is none. `alignment` is that of the notes: 4 or 8. */
struct bytes notes_find_build_id(struct cursor notes, size_t alignment);

/* For bare notes, which is how sysfs shows the kernel's. Leaves `id` as it is if there is none. */
void build_id_from_notes(struct bytes notes, struct build_id *id);
