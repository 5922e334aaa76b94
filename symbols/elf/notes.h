/* notes: finds a build id in bare ELF notes, which is how sysfs shows the kernel's. */
#pragma once

#include "format/record.h"

/* Leaves `id` as it is if there is none. */
void build_id_from_notes(struct bytes notes, struct build_id *id);
