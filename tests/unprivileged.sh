#!/bin/sh
# unprivileged.sh FILTER PROGRAM: as run.sh, but root hands the tests to the account `nobody`.
# That account may be unable to read the checkout, so it gets a copy.
set -eu

[ "$(id -u)" = 0 ] || exec sh tests/run.sh "$@"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/checkout" "$stage/home"
tar -c --exclude=node_modules mcp.json docs examples profiles schemas src tests |
    tar -x -C "$stage/checkout"
cp "$CODECELL" "$stage/codecell"
cp "$2" "$stage/tests"
chmod -R a+rX "$stage"
chown nobody "$stage/home"

cd "$stage/checkout"
setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups \
    env -i HOME="$stage/home" PATH=/usr/bin:/bin CODECELL="$stage/codecell" \
    ASAN_OPTIONS="$ASAN_OPTIONS" UBSAN_OPTIONS="$UBSAN_OPTIONS" \
    TEST_RUNTIME="${TEST_RUNTIME-}" TEST_SECONDS="${TEST_SECONDS-}" TEST_JOBS="${TEST_JOBS-}" \
    sh tests/run.sh "$1" "$stage/tests"
