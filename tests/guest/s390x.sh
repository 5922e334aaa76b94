# shellcheck shell=dash source-path=SCRIPTDIR
# A big-endian host: runs the conversions that the test has listed, and records.
# shellcheck source=steps.sh
. /steps.sh

record native -F 250 -- work 0 1
record native-zstd -z -F 250 -- work 0 1
count count -e '{task-clock,faults}' -- work

cd / || exit
while read -r name arguments; do
	# shellcheck disable=SC2086 # several words
	step "$name" pconv $arguments <&-
done </conversions
