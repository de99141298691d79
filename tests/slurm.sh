#!/usr/bin/env bash
# Runs a SLURM of three nodes until its standard input closes. It prints "ready".
# Usage: slurm.sh FOLDER PREFIX; clients need SLURM_CONF=FOLDER/slurm.conf.
#
# Each host is a network namespace, PREFIX-head and PREFIX-node1 to 3, with an interface "fabric".
# The head's is the bridge that joins them, and no route leads elsewhere. FOLDER/local is a
# different disk on each.
set -euo pipefail
folder=$1 prefix=$2 net=10.77.0
export SLURM_CONF=$folder/slurm.conf PATH=$PATH:/usr/sbin

mkdir -p "$folder"/{state,local}
cat > "$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=head($net.254)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/local
SlurmctldPidFile=$folder/controller.pid
SlurmdPidFile=$folder/local/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/linear
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=node[1-3] NodeAddr=$net.[1-3] CPUs=2 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES State=UP
END
printf '%s\n' "127.0.0.1 localhost" "$net.254 head" "$net."{"1 node1","2 node2","3 node3"} \
    > "$folder/hosts"

# start HOST COMMAND...
start() {
    # shellcheck disable=SC2016
    nsenter --net="/run/netns/$prefix-$1" unshare --uts --mount bash -ec '
        hostname "$1"
        mount --bind "$0/hosts" /etc/hosts
        mount -t tmpfs local "$0/local"
        exec "${@:2}"' "$folder" "$@" &> "$folder/$1.log" &
}

stop() {
    set +e
    # shellcheck disable=SC2046
    kill -KILL $(jobs -p) $(for n in 1 2 3; do ip netns pids "$prefix-node$n"; done) 2> /dev/null
    wait 2> /dev/null
    for host in head node{1..3}; do ip netns delete "$prefix-$host"; done
}
trap stop EXIT

for host in head node{1..3}; do
    ip netns add "$prefix-$host"
    ip -n "$prefix-$host" link set lo up
done
ip -n "$prefix-head" link add fabric up type bridge
ip -n "$prefix-head" address add "$net.254/24" dev fabric
for n in 1 2 3; do
    ip -n "$prefix-head" link add "node$n" up master fabric \
        type veth peer name fabric netns "$prefix-node$n"
    ip -n "$prefix-node$n" address add "$net.$n/24" dev fabric
    ip -n "$prefix-node$n" link set fabric up
done

mungekey --create --keyfile="$folder/munge.key"
munged --foreground --key-file="$folder/munge.key" --socket="$folder/munge.socket" \
    --pid-file="$folder/munge.pid" --seed-file="$folder/munge.seed" &> "$folder/munge.log" &
for _ in {1..50}; do [[ -S $folder/munge.socket ]] || sleep 0.1; done
start head slurmctld -D
for n in 1 2 3; do start "node$n" slurmd -D; done

states() { ip netns exec "$prefix-head" sinfo --noheader --format=%t; }
for _ in {1..60}; do [[ $(states) == idle ]] && break || sleep 0.5; done
[[ $(states) == idle ]]
echo ready
cat > /dev/null
