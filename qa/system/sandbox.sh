#!/bin/sh
# Runs a command on a throwaway copy of this machine, with pmcd started and no InfiniBand agent.
# PCP's scripts signal by name, so this refuses to run outside a PID namespace of its own.
#
# usage: unshare --pid --fork --net --mount-proc sandbox.sh SCRATCH-DIRECTORY COMMAND...
set -eu

if [ $$ -ne 1 ]; then
    echo "sandbox.sh: not in a PID namespace of its own" >&2
    exit 1
fi
scratch=$1
shift

mount -t tmpfs tmpfs "$scratch"
for directory in etc usr var; do
    mkdir "$scratch/$directory" "$scratch/$directory.work"
    mount -t overlay overlay "/$directory" \
        -o "lowerdir=/$directory,upperdir=$scratch/$directory,workdir=$scratch/$directory.work"
done
mount -t tmpfs tmpfs /run
# A real adapter on this machine is none of the tests' business.
for directory in /sys/class/infiniband /dev/infiniband; do
    [ ! -d $directory ] || mount -t tmpfs tmpfs $directory
done
ip link set lo up

sed -i 's/^PCP_SYSTEMDUNIT_DIR=.*/PCP_SYSTEMDUNIT_DIR=/' /etc/pcp.conf
sed -i '/^infiniband/d' /etc/pcp/pmcd/pmcd.conf
# Indexing the manual pages after each package would take longer than the tests.
rm -f /var/lib/man-db/auto-update
dpkg --purge pcp-pmda-infiniband pmdaib >/dev/null 2>&1
"$(dirname "$0")/../../scripts/stage" --undo
rm -rf /var/lib/pcp/pmdas/infiniband /var/lib/pcp/config/pmda/infiniband.* /etc/pcp/infiniband
/etc/init.d/pmcd start
# That script goes on in the background, and would install any agent that a test marks meanwhile.
while pgrep -f '^/bin/sh /etc/init.d/pmcd' >/dev/null; do sleep 0.1; done
"$@"
