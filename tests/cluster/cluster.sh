#!/usr/bin/env bash
# Runs a command beside a one-node cluster that has the images in WORK/images. Usage: cluster.sh WORK COMMAND...
# Everything runs in namespaces with no link to the outside, and is removed when the command ends.
set -euo pipefail
export WORK=$1 NODE_IP=10.99.0.1
controllers=(cpu cpuacct cpuset memory devices freezer blkio pids)
namespaces=(--ipc --mount --net --pid --uts --fork --kill-child --mount-proc)

has_cgroup_v2() {
    [ -e /sys/fs/cgroup/cgroup.controllers ]
}

# The kubelet takes over the root cgroup, so it gets a new cgroup as its root.
enter_namespaces() {
    groups=()
    trap 'sleep 1; find "${groups[@]}" -depth -type d -exec rmdir {} +' EXIT
    if has_cgroup_v2; then enter_v2 "$@"; else enter_v1 "$@"; fi
}

# Only the machine's root may have both processes and controllers for its children. So the new cgroup is below that
# root, and all processes leave the new cgroup for its child `init`.
enter_v2() {
    groups=("/sys/fs/cgroup/atta-test-$$")
    mkdir -p "${groups[0]}/init"
    (
        echo "$BASHPID" >"${groups[0]}/cgroup.procs"
        # shellcheck disable=SC2016
        exec unshare --cgroup sh -ec 'echo $$ >"$0/init/cgroup.procs"; exec "$@"' "${groups[0]}" \
            unshare "${namespaces[@]}" bash "$0" "$@"
    )
}

enter_v1() {
    for entry in "${controllers[@]}" systemd=name=systemd unified=; do
        local parent=/sys/fs/cgroup/${entry%%=*}
        [ -d "$parent" ] || continue
        parent+=$(awk -F: -v name="${entry#*=}" '$2 == name { print $3 }' /proc/self/cgroup)
        mkdir "$parent/atta-test-$$"
        groups+=("$parent/atta-test-$$")
        [ "$entry" != cpuset ] || for file in cpuset.{cpus,mems}; do cat "$parent/$file" >"${groups[-1]}/$file"; done
    done
    (
        for group in "${groups[@]}"; do echo "$BASHPID" >"$group/cgroup.procs"; done
        exec unshare --cgroup "${namespaces[@]}" bash "$0" "$@"
    )
}

mount_v2() {
    # The same file system cannot be mounted directly over itself.
    mount -t tmpfs tmpfs /sys/fs/cgroup
    mount -t cgroup2 none /sys/fs/cgroup
    sed -E 's/([^ ]+)/+\1/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
}

mount_v1() {
    local hierarchies=(/sys/fs/cgroup/*)
    mount -t tmpfs tmpfs /sys/fs/cgroup
    for folder in "${hierarchies[@]}"; do
        mkdir "$folder"
        case ${folder##*/} in
        unified) mount -t cgroup2 none "$folder" ;;
        systemd) mount -t cgroup -o none,name=systemd none "$folder" ;;
        *) [[ " ${controllers[*]} " != *" ${folder##*/} "* ]] || mount -t cgroup -o "${folder##*/}" none "$folder" ;;
        esac
    done
}

prepare_node() {
    hostname node
    for folder in /run /var/lib /var/log; do mount -t tmpfs tmpfs "$folder"; done
    if has_cgroup_v2; then mount_v2; else mount_v1; fi
    # The kubelet would change the whole machine's kernel settings. It gets private copies that have the values it
    # wants.
    for folder in /proc/sys/{fs,kernel,vm}; do mount -o bind,ro "$folder" "$folder"; done
    for setting in kernel/panic=10 kernel/panic_on_oops=1 vm/overcommit_memory=1; do
        copy=$(mktemp -p /run)
        echo "${setting#*=}" >"$copy"
        mount --bind "$copy" "/proc/sys/${setting%=*}"
    done
    # The scenarios add the brokers' names, which their certificates have, to this private copy.
    cp /etc/hosts /run/hosts
    mount --bind /run/hosts /etc/hosts
    mount --make-rshared /
    ip -batch - <<EOF
link set lo up
link add node type bridge
address add $NODE_IP/24 dev node
link set node up
route add default dev node
EOF
}

start() {
    "$@" >"$WORK/cluster/$1.log" 2>&1 &
}

await() {
    local deadline=$((SECONDS + 120))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || { echo "the cluster did not come up: $*" && tail -n 5 ./*.log && exit 1; } >&2
        sleep 0.3
    done
}

start_control_plane() {
    local token
    token=$(openssl rand -hex 16)
    echo "$token,admin,admin,system:masters" >tokens.csv
    openssl genrsa -out accounts.key 2048 2>/dev/null
    cat >"$KUBECONFIG" <<EOF
{apiVersion: v1, kind: Config, current-context: test,
 clusters: [{name: test, cluster: {server: "https://$NODE_IP:6443", certificate-authority: pki/apiserver.crt}}],
 users: [{name: admin, user: {token: "$token"}}],
 contexts: [{name: test, context: {cluster: test, user: admin}}]}
EOF
    chmod 600 "$KUBECONFIG"
    start etcd --data-dir /var/lib/etcd
    start kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir pki --advertise-address "$NODE_IP" \
        --token-auth-file tokens.csv --authorization-mode RBAC --service-cluster-ip-range 10.96.0.0/16 \
        --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
        --service-account-issuer https://kubernetes.default.svc --kubelet-preferred-address-types InternalIP
    await kubectl get --raw /readyz
    local common=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0)
    start kube-controller-manager "${common[@]}" --service-account-private-key-file accounts.key --root-ca-file pki/apiserver.crt
    start kube-scheduler "${common[@]}"
}

start_runtime() {
    mkdir cni
    cat >cni/pods.conflist <<EOF
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "isGateway": true, "hairpinMode": true,
 "ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
EOF
    # Root may lack CAP_SYS_RESOURCE, so nothing here or below asks for a lower OOM score or more files.
    cat >containerd.toml <<EOF
version = 2
plugins."io.containerd.internal.v1.opt".path = "$PWD/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
restrict_oom_score_adj = true
disable_hugetlb_controller = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$PWD/cni" }
EOF
    start containerd --config containerd.toml
    await ctr version
    for image in "$WORK"/images/*.tar; do ctr --namespace k8s.io images import "$image" >/dev/null; done
}

start_node() {
    cat >kubelet.yaml <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
clusterDNS: [$NODE_IP]
clusterDomain: cluster.local
evictionHard: {memory.available: 100Mi}
failSwapOn: false
imageGCHighThresholdPercent: 100
maxOpenFiles: $(ulimit -Hn)
oomScoreAdj: 0
resolvConf: ""
volumePluginDir: $PWD/volume-plugins
EOF
    printf '. {\nbind %s\nkubernetes cluster.local {\nkubeconfig %s test\n}\n}\n' "$NODE_IP" "$KUBECONFIG" >Corefile
    start kubelet --config kubelet.yaml --kubeconfig "$KUBECONFIG" --node-ip "$NODE_IP"
    start coredns
    await kubectl wait --for condition=Ready node/node
    start kube-proxy --kubeconfig "$KUBECONFIG" --cluster-cidr 10.244.0.0/24 --conntrack-max-per-core 0 --oom-score-adj 0
    await kubectl get serviceaccount default
}

if [ $$ -ne 1 ]; then
    enter_namespaces "$@"
    exit
fi
shift
mkdir "$WORK/cluster"
cd "$WORK/cluster"
unset {http,https}_proxy {HTTP,HTTPS}_PROXY
export KUBECONFIG=$PWD/kubeconfig KUBECACHEDIR=$PWD/cache HELM_CACHE_HOME=$PWD/helm
prepare_node
start_runtime &
runtime=$!
start_control_plane
wait "$runtime"
start_node
echo "the cluster came up in ${SECONDS}s"
"$@"
