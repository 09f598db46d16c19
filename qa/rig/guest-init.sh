#!/bin/busybox sh
# shellcheck shell=dash
# The first process of guest.py's machine. It makes the host's files its root, and then runs each
# script that is named on the console. If it ends, the kernel panics and QEMU exits.
set -eu

/bin/busybox --install -s /bin
mount -t devtmpfs devtmpfs /dev
for module in /modules/*; do
    insmod "$module"
done

checkout=$(cat /checkout.path) scratch=$(cat /scratch.path)
options=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o "$options,ro,cache=loose" host /host
mount -o bind /host /guest
mount -t devtmpfs devtmpfs /guest/dev
mount -t proc proc /guest/proc
mount -t sysfs sysfs /guest/sys
# Those mounts may have hidden either directory, as in /dev/shm.
mkdir -p "/guest$checkout" "/guest$scratch"
mount -o bind "/host$checkout" "/guest$checkout"
mount -t 9p -o "$options" scratch "/guest$scratch"
mount -t tmpfs tmpfs "/guest$scratch/run"

uname -r >"/guest$scratch/booted"
while read -r job _; do
    (
        status=0
        chroot /guest /bin/sh "$scratch/$job" >"/guest$scratch/$job.out" \
            2>"/guest$scratch/$job.err" || status=$?
        echo $status >"/guest$scratch/$job.status"
    ) &
done
