#!/usr/bin/env bash
# Installs Kubernetes, Gitea, NATS and a base system for images into a folder. Usage: tools.sh FOLDER
set -euo pipefail
tools=$1
mkdir -p "$tools/bin"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

packages=(buildah busybox-static containerd containernetworking-plugins debootstrap iproute2 iptables openssl runc)
if [ "$(dpkg-query --show --showformat '${db:Status-Status}\n' "${packages[@]}" 2>&1 | sort -u)" != installed ]; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install --yes -qq --no-install-recommends "${packages[@]}" >/dev/null
fi

# shellcheck source=/dev/null
suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
mirror=http://deb.debian.org/debian

# The image uses this system's own Debian release, so that a program built here runs in it.
base() {
    debootstrap --variant=minbase "$suite" "$scratch/base" "$mirror" >"$scratch/log" || { tail "$scratch/log" && false; }
    tar -C "$scratch/base" --exclude='*.deb' --exclude=./usr/share/{doc,locale,man} -cf "$tools/base.part" .
    mv "$tools/base.part" "$tools/base.tar"
}
[ -e "$tools/base.tar" ] || base &
bootstrap=$!

# Debian 12's are too old, and Debian 13's nats-server can start without answering in a cluster. So the broker comes
# from Debian testing, which keeps only its newest version. The system's own sources do not change.
nats=2.15.1
debian=(etcd-server/trixie "nats-server=$nats-*")
if [ "$(cat "$tools/bin/pinned" 2>/dev/null)" != "${debian[*]}" ]; then
    mkdir -p "$scratch"/{lists/partial,cache}
    printf "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror %s main\n" trixie forky >"$scratch/sources.list"
    apt=(apt-get -qq -o "Dir::Etc::SourceList=$scratch/sources.list" -o Dir::Etc::SourceParts=- -o APT::Sandbox::User=root
        -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch/cache")
    "${apt[@]}" update
    (cd "$scratch" && "${apt[@]}" download "${debian[@]}") || {
        echo "WARNING: Debian no longer has nats-server $nats. Using its newest; update the pin in $0." >&2
        (cd "$scratch" && "${apt[@]}" download etcd-server/trixie nats-server/forky)
    }
    for package in "$scratch"/*.deb; do dpkg -x "$package" "$scratch/unpacked"; done
    install "$scratch"/unpacked/usr/*bin/{etcd,nats-server} "$tools/bin/"
    echo "${debian[*]}" >"$tools/bin/pinned"
fi

pinned=(kubernetes-{server,node,client}"=1.34.3" kubernetes-helm=4.2.0 coredns=1.8.4 gitea=1.25.5)
if [ "$(cat "$tools/conda/pinned" 2>/dev/null)" != "${pinned[*]}" ]; then
    rm -rf "$tools/conda"
    micromamba create --yes --quiet --prefix "$tools/conda" --channel conda-forge "${pinned[@]}" >/dev/null
    echo "${pinned[*]}" >"$tools/conda/pinned"
fi
wait "$bootstrap"
