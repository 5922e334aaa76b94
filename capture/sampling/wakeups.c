#include "capture/sampling/wakeups.h"

#include <errno.h>
#include <sys/epoll.h>

bool wakeups_open(struct wakeups *wakeups, struct error *err)
{
	*wakeups = (struct wakeups){ .side_band_epoll = epoll_create1(EPOLL_CLOEXEC) };
	return wakeups->side_band_epoll >= 0 || FAIL_OS(err, errno, "can't make an epoll set");
}

void wakeups_close(struct wakeups *wakeups)
{
	drop_fd(&wakeups->side_band_epoll);
	free(wakeups->offered.items);
	free(wakeups->polled.items);
}

/* -1 once all its writers have hung up. */
static int polled_fd(const struct shared_ring *shared)
{
	return shared->hung_up_count < shared->writers.count
		       ? shared->writers.items[shared->hung_up_count].fd
		       : -1;
}

static bool watch_side_band(const struct wakeups *wakeups, int fd, struct error *err)
{
	struct epoll_event wanted = { .events = EPOLLIN };
	return fd < 0 || !epoll_ctl(wakeups->side_band_epoll, EPOLL_CTL_ADD, fd, &wanted) ||
	       errno == EEXIST || FAIL_OS(err, errno, "can't watch a ring");
}

bool wakeups_refresh(struct wakeups *wakeups, const struct ring_set *rings, struct error *err)
{
	if (!ARRAY_RESERVE(&wakeups->offered, 2 * rings->cpus.count + 1) ||
	    !ARRAY_RESERVE(&wakeups->polled, RING_KINDS * rings->cpus.count))
		return FAIL_MEMORY(err);
	wakeups->offered.count = wakeups->polled.count = 0;
	for (size_t i = 0; i < rings->cpus.count; i++) {
		const struct cpu_rings *cpu = &rings->cpus.items[i];
		for (int kind = 0; kind < RING_KINDS; kind++)
			wakeups->polled.items[wakeups->polled.count++] =
				(struct pollfd){ polled_fd(&cpu->rings[kind]), POLLIN };
		for (int kind = RING_SAMPLES; kind < RING_KINDS; kind++) {
			int fd = polled_fd(&cpu->rings[kind]);
			if (fd >= 0)
				wakeups->offered.items[wakeups->offered.count++] =
					(struct session_descriptor){ fd, cpu->cpu };
		}
		if (!watch_side_band(wakeups, polled_fd(&cpu->rings[RING_SIDE_BAND]), err))
			return false;
	}
	wakeups->offered.items[wakeups->offered.count++] =
		(struct session_descriptor){ wakeups->side_band_epoll, -1 };
	return true;
}

/* Closing would not take it out of the epoll set while a forked process shares the descriptor. */
void wakeups_forget_cpu(struct wakeups *wakeups, const struct cpu_rings *cpu)
{
	epoll_ctl(wakeups->side_band_epoll, EPOLL_CTL_DEL, polled_fd(&cpu->rings[RING_SIDE_BAND]),
		  NULL);
}

bool wakeups_skip_hangups(struct wakeups *wakeups, struct ring_set *rings, struct error *err)
{
	if (poll(wakeups->polled.items, wakeups->polled.count, 0) < 0)
		return errno == EINTR || FAIL_OS(err, errno, "can't poll the rings");
	bool changed = false;
	for (size_t i = 0; i < wakeups->polled.count; i++) {
		const struct pollfd *polled = &wakeups->polled.items[i];
		if (!(polled->revents & (POLLHUP | POLLERR)))
			continue;
		if (i % RING_KINDS == RING_SIDE_BAND &&
		    epoll_ctl(wakeups->side_band_epoll, EPOLL_CTL_DEL, polled->fd, NULL))
			return FAIL_OS(err, errno, "can't stop watching a ring");
		rings->cpus.items[i / RING_KINDS].rings[i % RING_KINDS].hung_up_count++;
		changed = true;
	}
	return !changed || wakeups_refresh(wakeups, rings, err);
}
