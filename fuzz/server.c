/*
 * server: runs a harness for AFL++, in place of its fork server and driver.
 *
 * AFL++'s own stops and wakes the harness through a third process for each input, which takes
 * longer than reading a small recording does. Here the worker answers AFL++ itself, and its parent
 * speaks only when the worker has died.
 */
#include "base/file.h"
#include "fuzz/harness.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	REQUESTS_FD = 198,
	ANSWERS_FD = 199,
};

/* Bits of the greeting. The size of the map goes between them. */
#define HAS_OPTIONS UINT32_C(0x80000001)
#define STATES_MAP_SIZE UINT32_C(0x40000000)
#define TAKES_SHARED_INPUT UINT32_C(0x01000000)

extern uint32_t __afl_map_size;

/* AFL++ looks for these in the program. The second keeps its own fork server from starting. */
__attribute__((used)) static const char persistent[] = "##SIG_AFL_PERSISTENT##";
__attribute__((used)) static const char deferred[] = "##SIG_AFL_DEFER_FORKSRV##";

struct shared_input {
	uint32_t size;
	uint8_t data[];
};

/* Nothing branches between the two calls: AFL++ is reading the map, and would see the edge. */
static bool answer_and_wait(const void *answer, size_t size)
{
	uint32_t request;
	ssize_t put = write(ANSWERS_FD, answer, size);
	ssize_t got = read(REQUESTS_FD, &request, sizeof request);
	return put + got == (ssize_t)(size + sizeof request);
}

/* AFL++ reads a pid and then a status for each input. Sending the pid ahead saves a switch. */
static _Noreturn void work(const struct shared_input *input)
{
	const int32_t pid = getpid(), success_and_pid[] = { 0, pid };
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (answer_and_wait(&pid, sizeof pid)) {
		do
			harness_run_on_copy((struct bytes){ input->data, input->size });
		while (answer_and_wait(success_and_pid, sizeof success_and_pid));
	}
	_exit(EXIT_SUCCESS);
}

int main(void)
{
	const char *id = getenv("__AFL_SHM_FUZZ_ID");
	uint32_t greeting =
		HAS_OPTIONS | STATES_MAP_SIZE | (__afl_map_size - 1) << 1 | TAKES_SHARED_INPUT;
	harness_expect(id && answer_and_wait(&greeting, sizeof greeting),
		       "AFL++ runs this program");
	const struct shared_input *input = shmat((int)strtol(id, NULL, 10), NULL, SHM_RDONLY);
	harness_expect((intptr_t)input != -1, "the input can be mapped");
	int status = 0;
	do {
		pid_t worker = fork();
		if (!worker)
			work(input);
		harness_expect(worker > 0 && waitpid(worker, &status, 0) == worker,
			       "a worker can be run");
	} while (status && file_write(ANSWERS_FD, &status, sizeof status));
	return EXIT_SUCCESS;
}
