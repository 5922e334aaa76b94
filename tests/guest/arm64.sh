# shellcheck shell=dash source-path=SCRIPTDIR
# An emulated PMU with seven counters, all of which can count cycles.
# shellcheck source=steps.sh
. /steps.sh

ten=cycles,cycles,cycles,cycles,cycles,cycles,cycles,cycles,cycles,cycles

record cycles -F 250 -- work 0 1 0 1
record cycles-fp -e cycles:u -c 4000000 --call-graph fp -- work 0 1
count alone -e cycles,task-clock,cache-misses -- work 0 1
count crowded -e "$ten,task-clock" -- work 0 1 0 1
count too-big -e "{$ten}" -- true
count weak -e "{$ten}:W" -- work 0 1
count named -e cpu_cycles,r11 -- work
step list pconv list --json
record_waits
