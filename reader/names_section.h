/* names_section: unpacks the stored names that follow the features of a file. */
#pragma once

#include "format/stored_names.h"

/* Takes nothing from a frame that fails its checksum. Errors have no offset. */
MUST_CHECK bool names_section_read(struct bytes frame, struct stored_names *names,
				   struct error *err);
