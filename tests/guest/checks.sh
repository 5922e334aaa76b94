# shellcheck shell=dash
# Runs the script that the kernel's command line names, as root, and writes what that leaves in /out
# to the disk as a tar file.
cd /out && sh "/${checks:?}.sh" && touch finished
tar -cf /dev/vda -C /out .
sync
poweroff -f
