# Fresh Debian systems in folders, for the checks beside this file. Needs root and debootstrap.
# shellcheck shell=bash

if ((EUID != 0)); then
    echo "$0 makes Debian systems with debootstrap, so it must run as root." >&2
    exit 2
fi
work=$(mktemp -d /var/tmp/rowfence-check.XXXXXX)
chmod 755 "$work"
trap 'rm -rf --one-file-system "$work"' EXIT

say() {
    printf '\n== %s\n' "$1"
}

# make_tree FOLDER. BASE_TREE may name the result of an earlier debootstrap, to copy.
make_tree() {
    if [[ -z ${BASE_TREE:-} ]]; then
        BASE_TREE=$work/base
        debootstrap --variant=minbase bookworm "$BASE_TREE" >/dev/null
    fi
    cp -a "$BASE_TREE" "$1"
    cp /etc/hosts /etc/resolv.conf "$1/etc"
    # A network that inspects TLS has an authority of its own, without which npm cannot download.
    if [[ -d /usr/local/share/ca-certificates ]]; then
        cp -rL /usr/local/share/ca-certificates "$1/usr/local/share"
    fi
    if [[ -x $1/usr/sbin/update-ca-certificates ]]; then
        in_tree "$1" update-ca-certificates >/dev/null
    fi
    # As in Debian's container images, installing a package starts no service.
    printf '#!/bin/sh\nexit 101\n' >"$1/usr/sbin/policy-rc.d"
    chmod +x "$1/usr/sbin/policy-rc.d"
}

# in_tree FOLDER COMMAND...: the host's files are out of sight, and no mount or process outlasts the
# command. It pivots, because the kernel gives no user namespace to a process in a chroot.
in_tree() {
    # shellcheck disable=SC2016 # the inner shell expands these
    unshare --mount --pid --fork --kill-child sh -ec '
        mount --bind "$0" "$0" && cd "$0"
        mount -t proc proc proc && mount --rbind /dev dev && mount --rbind /sys sys
        pivot_root . mnt && umount -l /mnt
        env -i HOME=/root LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive \
            PATH=/usr/sbin:/usr/bin:/sbin:/bin "$@"' "$@"
}
