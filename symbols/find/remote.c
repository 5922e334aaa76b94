#include "symbols/find/remote.h"

#include "base/on_demand.h"
#include "symbols/backend.h"
#include "symbols/elf/image_cache.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

#if HAVE_DEBUGINFOD

#include <elfutils/debuginfod.h>

#define LIBRARY "libdebuginfod.so.1"
#define FUNCTIONS(X)                  \
	X(debuginfod_begin)           \
	X(debuginfod_find_executable) \
	X(debuginfod_find_debuginfo)  \
	X(debuginfod_end)

struct remote_client {
	debuginfod_client *handle;
	struct {
		FUNCTIONS(ON_DEMAND_POINTER)
	} lib;
};

/* Sets `obstacle` if there can be no client. */
static bool start(struct remote *remote, const char **obstacle, struct error *err)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
	if (!urls || !urls[0]) {
		*obstacle = DEBUGINFOD_URLS_ENV_VAR " names no server";
		return true;
	}
	struct remote_client client;
	struct error unloaded;
	if (!ON_DEMAND_LOAD(LIBRARY, FUNCTIONS, &client.lib, &unloaded)) {
		*obstacle = LIBRARY " can't be loaded";
		return true;
	}
	remote->client = malloc(sizeof client);
	if (!remote->client)
		return FAIL_MEMORY(err);
	client.handle = client.lib.debuginfod_begin();
	*remote->client = client;
	return client.handle || FAIL_MEMORY(err);
}

/* A descriptor, or a negated errno. */
static int download(struct remote_client *client, enum remote_file kind, const struct build_id *id)
{
	if (!client->handle)
		return -ENOMEM;
	return (kind == REMOTE_BINARY ? client->lib.debuginfod_find_executable
				      : client->lib.debuginfod_find_debuginfo)(
		client->handle, id->bytes, id->size, NULL);
}

static void stop(struct remote_client *client)
{
	if (client && client->handle)
		client->lib.debuginfod_end(client->handle);
	free(client);
}

#else

static bool start(struct remote *remote, const char **obstacle, struct error *err)
{
	(void)remote, (void)err;
	*obstacle = "this pconv was built without libdebuginfod";
	return true;
}

static int download(struct remote_client *client, enum remote_file kind, const struct build_id *id)
{
	(void)client, (void)kind, (void)id;
	return -ENOENT;
}

static void stop(struct remote_client *client)
{
	(void)client;
}

#endif

void remote_free(struct remote *remote)
{
	stop(remote->client);
	pthread_mutex_destroy(&remote->lock);
}

/* The library's own rule. It is 0 or less for no limit. */
static long timeout_seconds(void)
{
	const char *text = getenv("DEBUGINFOD_TIMEOUT");
	return text ? strtol(text, NULL, 10) : 90;
}

/* If one server hangs and another lacks the file, only the time shows it. */
static bool has_timed_out(int result, time_t seconds)
{
	return result == -ETIME || result == -ETIMEDOUT ||
	       (result < 0 && timeout_seconds() > 0 && seconds >= timeout_seconds());
}

static time_t seconds_since(struct timespec start)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec - start.tv_sec - (now.tv_nsec < start.tv_nsec);
}

static bool fetch(struct remote *remote, const struct notifier *notifier, enum remote_file kind,
		  const struct build_id *id, int *fd, struct error *err)
{
	if (!remote->started) {
		const char *obstacle = NULL;
		remote->started = true;
		if (!start(remote, &obstacle, err))
			return false;
		if (obstacle)
			notify(notifier, NOTICE_WARNING, "--debuginfod has no effect: %s",
			       obstacle);
	}
	if (!remote->client || remote->has_timed_out)
		return true;
	struct timespec asked;
	clock_gettime(CLOCK_MONOTONIC, &asked);
	struct build_id exact = build_id_without_padding(id);
	int result = download(remote->client, kind, &exact);
	*fd = MAX(result, -1);
	if (result == -ENOMEM || result == -EMFILE)
		return FAIL_OS(err, -result, "can't ask debuginfod");
	if ((remote->has_timed_out = has_timed_out(result, seconds_since(asked)))) {
		notify(notifier, NOTICE_WARNING,
		       "a debuginfod server did not answer in time, so no more files are fetched "
		       "and names may be missing\n"
		       "take it out of DEBUGINFOD_URLS, or raise DEBUGINFOD_TIMEOUT if it is only "
		       "slow");
	} else if (result < 0 && result != -ENOENT && !remote->warned) {
		remote->warned = true;
		notify(notifier, NOTICE_WARNING,
		       "debuginfod failed, so names may be missing: %s\ncheck DEBUGINFOD_URLS",
		       strerror(-result));
	}
	return true;
}

bool remote_fetch(const struct module_set *set, enum remote_file kind, const struct build_id *id,
		  int *fd, struct error *err)
{
	*fd = -1;
	if (!set->options->debuginfod || !id->size)
		return true;
	struct remote *remote = image_cache_remote(set->images);
	pthread_mutex_lock(&remote->lock);
	bool ok = fetch(remote, set->options->notifier, kind, id, fd, err);
	pthread_mutex_unlock(&remote->lock);
	return ok;
}
