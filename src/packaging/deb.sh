#!/bin/sh
# deb.sh WORK VERSION ARCHITECTURE DEB: packs what `make install` put in WORK/debian/codecell.
set -eu
umask 022

work=$1 version=$2 architecture=$3 deb=$4
tree=$work/debian/codecell
documents=$tree/usr/share/doc/codecell

if [ -z "${MAINTAINER:-}" ]; then
    if ! name=$(git config user.name) || ! email=$(git config user.email); then
        echo "git has no user.name and user.email. Run: make deb MAINTAINER='Name <address>'" >&2
        exit 1
    fi
    MAINTAINER="$name <$email>"
fi

# Dated by the last commit, so that the same commit gives the same package.
: "${SOURCE_DATE_EPOCH:=$(git log -1 --format=%ct 2>/dev/null || date +%s)}"
export SOURCE_DATE_EPOCH

strip --remove-section=.comment "$tree/usr/bin/codecell"
install -d "$tree/DEBIAN" "$documents"
install -m 644 src/packaging/copyright src/sandbox/bwrap.apparmor "$documents"
# Laid out as here, for the links between them.
cp -R README.md docs examples profiles schemas "$documents"
chmod -R u=rwX,go=rX "$documents"
printf 'codecell (%s) unstable; urgency=medium\n\n  * Version %s.\n\n -- %s  %s\n' \
    "$version" "$version" "$MAINTAINER" "$(date -uR -d "@$SOURCE_DATE_EPOCH")" >"$documents/changelog"
gzip -9n "$documents/changelog" "$tree/usr/share/man/man1/codecell.1"

# dpkg-shlibdeps insists on a source package's layout, though it needs nothing from the file.
: >"$work/debian/control"
libraries=$(cd "$work" && dpkg-shlibdeps -O debian/codecell/usr/bin/codecell)

sed -e "s|@VERSION@|$version|" -e "s|@ARCHITECTURE@|$architecture|" \
    -e "s|@MAINTAINER@|$(printf %s "$MAINTAINER" | sed 's/[|&\\]/\\&/g')|" \
    -e "s|@SIZE@|$(du -sk --apparent-size "$tree/usr" | cut -f 1)|" \
    -e "s/@LIBRARIES@/${libraries#shlibs:Depends=}/" src/packaging/control.in >"$tree/DEBIAN/control"
(cd "$tree" && find usr -type f -exec md5sum {} + | LC_ALL=C sort -k 2 >DEBIAN/md5sums)
dpkg-deb --root-owner-group --build "$tree" "$deb"
