/* proc_maps: a line of /proc/PID/maps, as the MMAP2 record that says the same. */
#pragma once

#include "format/record.h"

/* Leaves the pid and tid alone. The path points into `line`. */
bool proc_maps_parse(char *line, struct rec_mmap *map);
