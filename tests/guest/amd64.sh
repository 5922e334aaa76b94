# shellcheck shell=dash source-path=SCRIPTDIR
# Four CPUs and no PMU: CPUs that come and go, every kind of target, tracepoints and privileges.
# shellcheck source=steps.sh
. /steps.sh

cp /proc/kallsyms kallsyms

# Large rings, because an emulated recorder can stand still for a second.
gap_in_the_cpus() {
	set_online 1 0
	begin_recording gap -a --sample-cpu -F 250 -m 4M
	for cpu in 0 2 3; do work_on $cpu before; done
	tell disable
	for cpu in 0 2 3; do work_on $cpu paused; done
	tell enable
	for cpu in 0 2 3; do work_on $cpu resumed; done
	end_recording

	record gap-command --sample-cpu -F 250 -- work 0 2 3
	count gap-count -a -A -e cpu-clock -- true
	record gap-refused -C 1 --duration 0.1
}

hotplug() {
	# CPU 1 is offline at the start, and CPU 2 leaves and returns.
	begin_recording hotplug -a --sample-cpu -F 250 -m 4M
	set_online 1 1
	set_online 2 0
	set_online 2 1
	sleep 2
	for cpu in 0 1 2 3; do work_on $cpu returned; done
	end_recording

	set_online 1 0
	begin_recording hotplug-filter -a -g -e sched:sched_process_exec --filter 'filename ~ "*/kept"'
	set_online 1 1
	sleep 2
	for cpu in 0 1; do
		for name in kept dropped; do work_on $cpu $name; done
	done
	end_recording

	set_online 1 0
	record hotplug-command --sample-cpu -F 250 -- \
		sh -c '. /steps.sh; set_online 1 1; sleep 2; work_on 1 arrived'

	local bounce='. /steps.sh; set_online 2 0; set_online 2 1'
	count hotplug-count -a -e '{cpu-clock,faults}' -- sh -c "$bounce"
	count hotplug-count-each -a -A -e cpu-clock -- sh -c "$bounce"
	set_online 1 0
	count arrival-count -a -e cpu-clock -- sh -c '. /steps.sh; set_online 1 1'
}

targets() {
	record one-cpu -a -C 2 --sample-cpu -F 250 -- taskset -c 0 work /opt/demo/libhot.so 2
	record one-cpu-command -C 2 --sample-cpu -F 250 -- taskset -c 0 work /opt/demo/libhot.so 2
	record kernel -a -F 250 -- dd if=/dev/urandom of=/tmp/random bs=64k count=300

	ln -s /opt/demo/work /tmp/running
	ln -s /opt/demo/work /tmp/bystander
	/tmp/running forever &
	local running=$!
	/tmp/bystander forever &
	local bystander=$!
	mkdir /sys/fs/cgroup/box /sys/fs/cgroup/empty
	count cgroup-refused -e cpu-clock -G box -- true
	echo +pids >/sys/fs/cgroup/cgroup.subtree_control
	echo $running >/sys/fs/cgroup/box/cgroup.procs
	record attach -p $running -F 250 -- work
	count all-threads -a --per-thread -e task-clock -- sleep 1
	record cgroup -G box -F 250 -- work
	count cgroup-count -e cpu-clock,cpu-clock -G box,empty -- work
	kill $running $bystander
	step outer-proc unshare -p -f sh -c \
		'/tmp/running forever & sleep 1; pconv record -a -F 250 -o outer-proc.data -- work'
}

# The process `early` starts in the first file, and has ended before the last is written.
rotate() {
	local name=$1
	shift
	begin_recording "$name" --switch-output=signal -F 99 -m 16M "$@"
	sh -c 'echo $$ >/sys/fs/cgroup/rotating/cgroup.procs; exec /tmp/early forever' &
	local early=$!
	until pidof early >/dev/null; do sleep 0.1; done
	tell snapshot
	sleep 1
	tell snapshot
	sleep 1
	kill $early
	wait $early
	end_recording
}

continuous() {
	mkdir /sys/fs/cgroup/rotating
	ln -s /opt/demo/work /tmp/early
	rotate rotate-all -a
	rotate rotate-cgroup -G rotating --wall
	begin_recording cgroup-removed -G rotating -F 99
	rmdir /sys/fs/cgroup/rotating
	wait "$recorder"

	begin_recording keep -a --keep 4s -F 99 -m 16M
	/tmp/early forever &
	local early=$!
	work_on 0 forgotten
	sleep 5
	work_on 0 recent
	end_recording
	kill $early
}

tracepoints() {
	local five='for i in 1 2 3 4 5; do /bin/busybox true; done; :'
	record tracepoint -e sched:sched_process_exec -- sh -c "$five"
	count tracepoint-count -e 'sched:sched_process_*' -- sh -c "$five"
	record tracepoint-user -e sched:sched_process_exec:u,syscalls:sys_enter_execve:u -- sh -c "$five"
	step tracepoint-list pconv list 'sched:*'
	step tracepoint-typo pconv stat -e sched:sched_swich -- true
}

waiting() {
	set_online 1 1
	record_waits
	record wall-all --wall -a -F 100 -m 16M -- waits 20
	mkdir /sys/fs/cgroup/waiting
	record wall-cgroup --wall -G waiting -F 100 -m 16M -- \
		sh -c 'echo $$ >/sys/fs/cgroup/waiting/cgroup.procs; exec waits 20'
	record sched-switch -e cpu-clock/freq=100/,sched:sched_switch --switch-events -- waits 10

	echo 1 >/proc/sys/kernel/yama/ptrace_scope
	as_user wall-yama 'pconv record --wall -o wall-yama.data -F 100 -- waits 20'
	as_user wall-yama-attached \
		'sleep 9 & sleep 1; pconv record --wall -o wall-yama-attached.data -p $! -- sleep 1; kill $!'
	echo 2 >/proc/sys/kernel/yama/ptrace_scope
	as_user wall-yama-2 'pconv record --wall -o wall-yama-2.data -F 100 -- waits 20'
	echo 0 >/proc/sys/kernel/yama/ptrace_scope
}

privileges() {
	for level in 3 2 1 0; do
		echo $level >/proc/sys/kernel/perf_event_paranoid
		as_user "own-$level" "pconv record -o own-$level.data -F 250 -- work"
		as_user "kernel-$level" 'pconv stat -e cpu-clock:k -- true'
		as_user "all-$level" 'pconv stat -a -e cpu-clock -- true'
	done
	as_user foreign 'pconv stat -p 1 -e cpu-clock -- true'
	as_user tracefs 'pconv stat -e sched:sched_switch -- true'
	record no-pmu -e instructions -- true
	record cycles -e cycles -F 250 -- work
}

gap_in_the_cpus
hotplug
targets
continuous
tracepoints
waiting
privileges
