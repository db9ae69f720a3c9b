#!/bin/sh
# boot.sh DIR PROGRAM...: boots the machine in DIR with the programs and inside.sh on a second disk,
# and succeeds if inside.sh does. The machine has no network, and its disk is left as it was.
set -eu

vm=$1
shift
rm -rf "$vm/payload"
mkdir "$vm/payload"
cp "$@" "$(dirname "$0")/inside.sh" "$(dirname "$0")/../run.sh" "$vm/payload"
chmod -R a+rX "$vm/payload"
tar -cf "$vm/payload.tar" -C "$vm/payload" .

timeout 3600 nice qemu-system-x86_64 -accel tcg -smp 2 -m 2G \
    -nodefaults -display none -no-reboot -serial "file:$vm/console.log" -serial stdio \
    -kernel "$vm/vmlinuz" -initrd "$vm/initrd.img" \
    -append 'root=/dev/vda rw console=ttyS0 panic=-1 mitigations=off init_on_alloc=0' \
    -drive "file=$vm/root.img,format=raw,if=virtio,snapshot=on" \
    -drive "file=$vm/payload.tar,format=raw,if=virtio,readonly=on" </dev/null |
    tee "$vm/tests.log"

grep -q '^All passed' "$vm/tests.log" || {
    echo "The tests failed. The machine's console is in $vm/console.log." >&2
    exit 1
}
