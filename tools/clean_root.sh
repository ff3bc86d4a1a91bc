#!/usr/bin/env bash
# clean_root.sh SCRIPT: runs a shell script in a copy of HEAD, inside a new Debian 12 with nothing added to it.
# That shows an install step which a developer's own machine hides. It needs root, debootstrap and the network.
# With SHARED_CCACHE=FOLDER the compiler's results come from there, and the rest is still done anew.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

new=$(mktemp -d /var/tmp/gputally-root.XXXXXX)
trap 'rm -rf --one-file-system "$new"' EXIT
chmod 755 "$new"
debootstrap --variant=minbase bookworm "$new" >/dev/null
mkdir -p "$new/gputally" "$new/root/.cache/ccache" "$new/usr/local/share/ca-certificates"
git archive HEAD | tar -x -C "$new/gputally"
cp /etc/hosts "$new/etc"
# A network that inspects TLS has an authority of its own.
find /usr/local/share/ca-certificates -name '*.crt' -exec cp {} "$new/usr/local/share/ca-certificates" \;
# Packages start no services here.
printf '#!/bin/sh\nexit 101\n' | install -m755 /dev/stdin "$new/usr/sbin/policy-rc.d"

# shellcheck disable=SC2016 # the inner shell expands them
unshare --mount --pid --fork bash -ec '
  mount --bind "$1" "$1"
  mount --rbind /dev "$1/dev"
  mount --rbind /sys "$1/sys"
  mount -t proc proc "$1/proc"
  [[ -z $3 ]] || mount --bind "$3" "$1/root/.cache/ccache"
  cd "$1"
  pivot_root . mnt
  cd /gputally
  /usr/bin/umount --lazy /mnt
  /usr/bin/env -i HOME=/root PATH=/usr/sbin:/usr/bin NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt bash -exc "$2"
' bash "$new" "$1" "${SHARED_CCACHE:-}"
