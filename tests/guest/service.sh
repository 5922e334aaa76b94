# shellcheck shell=dash source-path=SCRIPTDIR
# Under systemd: the packaged service with and without each capability, and the recipes of
# docs/deployment.md, which the test has put in /recipes.
# shellcheck source=steps.sh
. /steps.sh

units=/etc/systemd/system
installed_settings=/usr/local/share/pconv/pconv.default
tenants='app private deleted loader in-own-tmp contained'
capabilities='PERFMON SYS_PTRACE DAC_READ_SEARCH CHECKPOINT_RESTORE SYSLOG'

# await COMMAND...: until it succeeds. The guest fails if it never does.
await() {
	local _
	for _ in $(seq 1500); do
		"$@" && return
		sleep 0.2
	done
	echo "gave up waiting for: $*"
	tail -n 20 /tmp/messages
	exit 1
}

is_stopped() {
	grep -qs '^State:.T' "/proc/$1/status"
}

is_waiting() {
	is_stopped "$(pidof "$1")"
}

has_files() {
	[ -n "$(find "$1" -name 'perf.data.*')" ]
}

# let_work NAME...: one round of each of these tenants.
let_work() {
	local name
	for name; do
		await is_waiting "$name"
		kill -CONT "$(pidof "$name")"
	done
	for name; do await is_waiting "$name"; done
}

# define NAME COMMAND [SETTING...]: a service of the ordinary user.
define() {
	local name=$1 command=$2
	shift 2
	printf '%s\n' '[Service]' User=user "ExecStart=$command" "$@" >"$units/$name.service"
}

# Each is hard to name in its own way.
start_tenants() {
	mkdir -p /home/user /var/tmp /srv /image/bin /image/lib
	cp /opt/demo/private /home/user
	chown -R 1000 /home/user
	chmod -R 700 /home/user
	cp /opt/demo/deleted /opt/demo/libgone.so /srv
	cp /lib/libc.so.6 /lib/ld-linux* /image/lib
	ln -s lib /image/lib64
	mv /opt/demo/contained /image/bin
	mv /opt/demo/in-own-tmp /opt/demo/in-own-tmp.source

	define app /usr/bin/app Restart=on-failure
	define private /home/user/private
	define deleted /srv/deleted
	define loader '/opt/demo/loader /srv/libgone.so'
	define own-tmp "/bin/sh -c 'cp /opt/demo/in-own-tmp.source /tmp/in-own-tmp; exec /tmp/in-own-tmp'" \
		PrivateTmp=yes
	# The first process of a pid namespace can't stop itself, so a shell is that.
	cp /bin/dash /image/bin
	define container "+/bin/unshare -m -p -f chroot /image /bin/dash -c '/bin/contained; :'"
	systemctl start app private deleted loader own-tmp container
	for name in $tenants; do await is_waiting "$name"; done
	rm /srv/*
}

# An emulated recorder can stand still for seconds, and any step may take a minute.
use_settings() {
	sed 's/-F 99/-F 99 -m 32M/; s/=1m/=1h/' "$1" >/etc/default/pconv
}

is_recording() {
	[ -s /var/lib/pconv/perf.data ]
}

start_service() {
	systemctl start pconv
	await is_recording
}

# stop_service NAME: keeps its files and messages under that name.
stop_service() {
	systemctl stop pconv
	mv /var/lib/pconv "$1"
	mv /tmp/messages "$1.messages"
}

# as_installed LEVEL: ends a recording of every tenant.
as_installed() {
	# shellcheck disable=SC2086
	let_work $tenants
	cp "/proc/$(systemctl show -P MainPID pconv)/status" "level-$1.process"
	stop_service "level-$1"
	systemctl show -P Result pconv >"level-$1.result"
}

# take_away CAPABILITY. CAP_SYS_ADMIN would stand in for some, so it goes too.
take_away() {
	local name kept=
	for name in $capabilities; do
		[ "$name" = "$1" ] || kept="$kept CAP_$name"
	done
	printf '[Service]\nAmbientCapabilities=\nAmbientCapabilities=%s\n' "$kept" \
		>$units/pconv.service.d/less.conf
	systemctl daemon-reload
}

has_failed() {
	[ "$(systemctl show -P SubState pconv)" = auto-restart ]
}

# refused_without CAPABILITY
refused_without() {
	take_away "$1"
	systemctl start pconv
	await has_failed
	stop_service "without-$1"
}

# record_without CAPABILITY TENANT...
record_without() {
	local capability=$1
	shift
	take_away "$capability"
	start_service
	let_work "$@"
	stop_service "without-$capability"
}

# Starts after many crashes, with a slow command for each file, and asks for a file.
start_eventfully() {
	mkdir -p /var/lib/pconv
	for day in 1 2 3 4 5 6; do : >"/var/lib/pconv/perf.data-2020010${day}00000000.old"; done
	cat >>/etc/default/pconv <<'END'
PCONV_ON_FILE='sleep 2; cat /proc/self/status >"$TMPDIR/status" && cp "$TMPDIR/status" "/var/lib/pconv/hook-${1##*/}"'
END
	start_service
	use_settings $installed_settings
	cp /opt/demo/late /tmp
	su user -c '/tmp/late once'
	systemctl kill --kill-who=main --signal=USR2 pconv
	await has_files /var/lib/pconv
}

by_cgroup() {
	use_settings /recipes/cgroup-settings
	cp /recipes/cgroup-drop-in $units/pconv.service.d/app.conf
	step cgroup-commands sh -e /recipes/cgroup-commands
	await is_recording
	systemctl kill --signal=KILL app
	await has_files /var/lib/pconv
	await is_recording
	let_work app private
	stop_service cgroup
	rm -r $units/pconv.service.d/app.conf $units/app.service.wants
}

# once NAME TENANT: runs a recipe that writes perf.data, and ends it early.
once() {
	step "$1" sh -e "/recipes/$1" &
	await test -s perf.data
	let_work "$2" private
	killall -TERM pconv
	wait
	mv perf.data "$1.data"
}

as_wrapper() {
	mkdir $units/app.service.d
	cp /recipes/wrapper $units/app.service.d/pconv.conf
	systemctl daemon-reload
	systemctl restart app
	let_work app
	local first
	first=$(pidof app)
	kill -ABRT "$first"
	kill -CONT "$first"
	await has_files /var/lib/app-profiles
	await test ! -e "/proc/$first"
	await is_waiting app
	systemctl stop app
	systemctl show -P Result app >wrapper.result
	mv /var/lib/app-profiles wrapper
}

echo 'root:x:0:0::/:/bin/sh' >>/etc/passwd
printf '%s\n' root:x:0: user:x:1000: >/etc/group
printf '#!/bin/sh\nexec "$@"\n' >/bin/sudo
chmod +x /bin/sudo
step sysusers systemd-sysusers pconv.conf
# The guest has no journal.
mkdir -p /etc/default $units/pconv.service.d
printf '[Service]\nStandardOutput=append:/tmp/messages\n' >$units/pconv.service.d/messages.conf
use_settings $installed_settings
start_tenants

systemctl is-enabled pconv >at-first-boot
cat /proc/sys/kernel/perf_event_paranoid >default-level
start_eventfully
as_installed 3
refused_without SYS_ADMIN
rm $units/pconv.service.d/less.conf
systemctl daemon-reload

echo 2 >/proc/sys/kernel/perf_event_paranoid
start_service
as_installed 2
refused_without PERFMON
record_without SYS_PTRACE app contained
record_without DAC_READ_SEARCH app private loader
record_without CHECKPOINT_RESTORE deleted loader
record_without SYSLOG app
rm $units/pconv.service.d/less.conf

by_cgroup
once pid app
pid=$(pidof contained) once container contained
as_wrapper
