/* label: a key and value that the user attaches to an output. */
#pragma once

struct label {
	const char *key, *value;
};
