/* limits: how much a recording may hold. Each is far above real files; past one is status 5. */
#pragma once

enum {
	LIMIT_EVENTS = 1 << 16,
	LIMIT_EVENT_IDS = 1 << 22, /* of all events together */
	LIMIT_EVENT_NAME = 4096,   /* bytes */
	LIMIT_EVENT_RENAMES = 64,  /* of one event */
	LIMIT_BUILD_IDS = 1 << 20,
	LIMIT_FEATURE_ITEMS = 1 << 22, /* in one list of a section */
	LIMIT_FEATURE_BYTES = 1 << 28, /* of all sections together */
	LIMIT_STORED_NAMES_BYTES = 1 << 28,
	LIMIT_STORED_CHAIN_DEPTH = 1 << 13, /* as deep as a chain that fills a record */
};
