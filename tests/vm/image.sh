#!/bin/sh
# image.sh DIR: builds root.img, vmlinuz and initrd.img in DIR. The system is the host's own Debian
# release, so that programs built on the host run in it.
set -eu
PATH=$PATH:/usr/sbin

unit=$(realpath "$(dirname "$0")/tests.service")
mkdir -p "$1"
cd "$1"
# shellcheck source=/dev/null
release=$(. /etc/os-release && echo "$VERSION_CODENAME")

system=linux-image-cloud-amd64,systemd-sysv,libpam-systemd,dbus,dbus-user-session,login
product=bubblewrap,python3,git,libcjson1,libbsd0,libseccomp2,libuv1,libcriterion3
engine=podman,crun,uidmap,catatonit,bash-static,busybox-static

# Without privileges, only inside mmdebstrap's namespace do the files have their right owners.
as_root=
[ "$(id -u)" = 0 ] || as_root='mmdebstrap --unshare-helper'
tree=$(mktemp -d /var/tmp/codecell-vm.XXXXXX)
trap '$as_root rm -rf --one-file-system "$tree"/root "$tree"/root.img; rmdir "$tree"' EXIT
chmod 1777 "$tree"

# shellcheck disable=SC2016 # mmdebstrap sets $1 to the new system's root
nice mmdebstrap --variant=apt --include="$system,$product,$engine" --dpkgopt=force-unsafe-io \
    --customize-hook='chroot "$1" useradd --create-home --shell /bin/bash user' \
    --customize-hook="upload '$unit' /etc/systemd/system/tests.service" \
    --customize-hook='chroot "$1" systemctl enable tests.service' \
    "$release" "$tree/root"
$as_root mkfs.ext4 -q -d "$tree/root" "$tree/root.img" 4G

cp "$tree"/root/boot/vmlinuz-* vmlinuz
cp "$tree"/root/boot/initrd.img-* initrd.img
cp "$tree/root.img" root.img
