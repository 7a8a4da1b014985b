#!/bin/sh
# Usage: two-hosts.sh FOLDER
# Run it under `unshare --net --mount`. It adds a second host, which is also the name server, and starts the listeners
# of escape.py on both hosts. No packet can leave the two. It then prints the id of a process on the second host, and
# ends when its input does.
set -eu
folder=$1 escape=$(dirname "$0")/escape.py
await() { timeout 60 sh -c "until $1; do sleep 0.01; done"; }

ip link set lo up
python3 "$escape" listen "$folder/near" &
near=$!
# shellcheck disable=SC2016
unshare --net sh -ec '
    touch "$2/started"
    until ip link set far up 2> /dev/null; do sleep 0.01; done
    ip address add 10.9.0.1/24 dev far
    ip address add fd09::1/64 dev far nodad
    exec python3 "$1" listen "$2/far" 10.9.0.1 fd09::1 -- 10.9.0.2' sh "$escape" "$folder" &
far=$!
trap 'kill $near $far' EXIT
export folder
# shellcheck disable=SC2016
await '[ -e "$folder/started" ]'
ip link add near type veth peer name far netns $far
ip address add 10.9.0.2/24 dev near
ip address add fd09::2/64 dev near nodad
ip link set near up
printf 'nameserver 10.9.0.1\nsearch corp.test\n' > "$folder/resolv.conf"
printf '127.0.0.1 localhost\n::1 localhost\n10.9.0.2 %s\n' "$(uname -n)" > "$folder/hosts"
printf 'passwd: files\ngroup: files\nhosts: files dns\n' > "$folder/nsswitch.conf"
for file in resolv.conf hosts nsswitch.conf; do mount --bind "$folder/$file" "/etc/$file"; done
# This would resolve names outside the namespace.
if [ -d /run/nscd ]; then mount -t tmpfs none /run/nscd; fi
# shellcheck disable=SC2016
await '[ -e "$folder/near/targets" ] && [ -e "$folder/far/targets" ]'
echo $far
cat
