#include "jobs/list.h"

#include "convert/event_listing.h"

bool list_machine_events(const struct list_job *job, struct output *out, struct error *err)
{
	SCOPED(event_search) struct event_search found = { 0 };
	if (!event_search_run(&found, job->filters, job->system, job->notifier, err))
		return false;
	if (job->json)
		event_listing_json(&found, &out->buffer);
	else if (found.events.count || found.pmus.count)
		event_listing_text(&found, &out->buffer);
	else
		notify(job->notifier, NOTICE_NOTE, "this machine offers no such event");
	return true;
}
