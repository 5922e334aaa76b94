# shellcheck shell=dash
# What the guests' scripts share. They only run things; the tests judge the results.

# step NAME COMMAND...: keeps the command's output, messages and status.
step() {
	local name=$1
	shift
	timeout -s KILL 300 "$@" >"/out/$name.out" 2>"/out/$name.err"
	echo $? >"/out/$name.status"
}

# record NAME ARGUMENT...
record() {
	local name=$1
	shift
	step "$name" pconv record -o "$name.data" "$@"
}

# count NAME ARGUMENT...
count() {
	local name=$1
	shift
	step "$name" pconv stat --json -o - "$@"
}

# as_user NAME SHELL_COMMAND
as_user() {
	step "$1" su user -c "PATH=$PATH; $2"
}

# The steps wall and wall-user.
record_waits() {
	record wall --wall -F 100 -- waits 20
	echo 2 >/proc/sys/kernel/perf_event_paranoid
	as_user wall-user 'pconv record --wall -o wall-user.data -F 100 -- waits 20'
}

# work_on CPU NAME: a little work there, by a process of that name.
work_on() {
	ln -sf /opt/demo/work "/tmp/$2"
	taskset -c "$1" "/tmp/$2"
}

# set_online CPU 0|1
set_online() {
	echo "$2" >"/sys/devices/system/cpu/cpu$1/online"
}

# begin_recording NAME ARGUMENT...: returns once it records. `tell` steers it.
begin_recording() {
	local name=$1
	shift
	rm -f /tmp/control /tmp/ack
	mkfifo /tmp/control /tmp/ack
	exec 7<>/tmp/control 8<>/tmp/ack
	record "$name" --control fifo:/tmp/control,/tmp/ack "$@" &
	recorder=$!
	tell ping
}

tell() {
	echo "$1" >&7
	timeout 120 head -n 1 <&8 >>/tmp/acks
}

end_recording() {
	echo stop >&7
	wait "$recorder"
}
