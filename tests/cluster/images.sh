#!/usr/bin/env bash
# Builds the product's Dockerfile and the test's own images into WORK/images. Usage: images.sh TOOLS WORK ATTA
# It needs a mount namespace of its own.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
tools=$1 work=$2 atta=$3
mkdir -p "$work"/{images,context}
# The layers are many small files. On this tmpfs they are removed with the namespace.
mount -t tmpfs tmpfs /var/lib
buildah=(buildah --root /var/lib/storage --runroot /var/lib/storage-run --storage-driver overlay)

build() {
    "${buildah[@]}" build --isolation chroot --pull-never --layers "$@" >"$work/build.log" 2>&1 ||
        { cat "$work/build.log" && false; }
}

export_image() {
    "${buildah[@]}" push --quiet "localhost/$1" "docker-archive:$work/images/${1%:*}.tar:localhost/$1"
}

container=$("${buildah[@]}" from scratch)
"${buildah[@]}" add --quiet "$container" "$tools/base.tar" / >/dev/null
"${buildah[@]}" config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
"${buildah[@]}" commit --quiet --rm "$container" localhost/base >/dev/null

strip -o "$work/context/atta" "$atta"
cp /bin/busybox "$tools/bin/nats-server" "$here/agent.sh" "$here"/../support/network/{escape,servers}.py "$work/context/"
product=(--build-arg BASE=localhost/base --build-context "program=$work/context" --build-context "claude=$tools/../claude"
    --file "$here/../../Dockerfile" "$work/context")
build --target bare --tag localhost/atta "${product[@]}"
build --tag localhost/release:1 "${product[@]}"
unshare --net "${buildah[@]}" run --isolation chroot "$("${buildah[@]}" from localhost/release:1)" \
    env -i HOME=/home/atta /usr/local/bin/claude --version
export_image release:1
for image in pause nats colony; do
    build --target "$image" --tag "localhost/$image:1" --file "$here/Containerfile" "$work/context"
    export_image "$image:1"
done
if [ -n "${ATTA_OLDEST:-}" ]; then
    strip -o "$work/context/oldest" "$ATTA_OLDEST"
    build --target oldest --tag localhost/oldest:1 --file "$here/Containerfile" "$work/context"
    export_image oldest:1
fi
