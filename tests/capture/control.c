#include "capture/control.h"
#include "base/file.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static int commands[2], acks[2];
static struct control control;
static struct error err;

static void set_up(void)
{
	char text[64];
	cr_assert(!pipe(commands) && !pipe(acks));
	snprintf(text, sizeof text, "fd:%d,%d", commands[0], acks[1]);
	cr_assert(control_open(&control, text, &err), "%s", err.message);
}

TestSuite(control, .init = set_up);

static void send_bytes(const char *text, size_t size)
{
	cr_assert(file_write(commands[1], text, size) && control_receive(&control, &err));
}

#define SEND(text) send_bytes(text, sizeof(text) - 1)

Test(control, commands_may_come_together_or_in_pieces)
{
	SEND("enable\ndisable cycles:u\0\nping\r\nst");
	cr_assert_eq(control_next(&control).verb, CONTROL_ENABLE);
	struct control_command command = control_next(&control);
	cr_assert_eq(command.verb, CONTROL_DISABLE);
	cr_assert_str_eq(command.event, "cycles:u");
	cr_assert_eq(control_next(&control).verb, CONTROL_PING);
	cr_assert_eq(control_next(&control).verb, CONTROL_NONE);
	SEND("op");
	cr_assert_eq(control_next(&control).verb, CONTROL_STOP);
}

Test(control, an_endless_line_does_not_block_later_commands)
{
	char line[sizeof control.pending - 1];
	memset(line, 'x', sizeof line);
	send_bytes(line, sizeof line);
	cr_assert_eq(control_next(&control).verb, CONTROL_UNKNOWN);
	SEND("enabled\nping\n");
	cr_assert_eq(control_next(&control).verb, CONTROL_UNKNOWN);
	cr_assert_eq(control_next(&control).verb, CONTROL_PING);
}

Test(control, a_closed_end_is_no_longer_polled)
{
	close(commands[1]);
	cr_assert(control_receive(&control, &err));
	cr_assert_eq(control.fd, -1);
}

Test(control, acknowledgements_are_perfs_and_never_block)
{
	char ack[8];
	cr_assert(control_acknowledge(&control));
	cr_assert_eq(read(acks[0], ack, sizeof ack), 5);
	cr_assert_arr_eq(ack, "ack\n", 5);
	size_t sent = 0;
	while (control_acknowledge(&control))
		sent++;
	cr_assert_gt(sent, 100);
}

Test(control, bad_channels_are_wrong_usage)
{
	static const char *const texts[] = { "", "3", "fd:", "fd:x", "fd:999999", "fifo:/" };
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		cr_assert_not(control_open(&control, texts[i], &err), "%s", texts[i]);
		cr_assert_eq(err.status, STATUS_USAGE, "%s", texts[i]);
		control_close(&control);
	}
}
