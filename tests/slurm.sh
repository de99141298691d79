#!/usr/bin/env bash
# Runs a SLURM of one node, on loopback, until its standard input closes. It prints "ready".
# Usage: slurm.sh FOLDER CONTROLLER_PORT NODE_PORT; clients need SLURM_CONF=FOLDER/slurm.conf.
set -euo pipefail
folder=$1 host=$(hostname -s)
export SLURM_CONF=$folder/slurm.conf PATH=$PATH:/usr/sbin

mkdir -p "$folder"/{state,spool}
cat > "$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$2
SlurmdPort=$3
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthType=auth/munge
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/controller.pid
SlurmdPidFile=$folder/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=$host NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES State=UP
END

stop() {
    scancel --user="$(id -un)" || true
    for _ in {1..50}; do [[ $(squeue --noheader) ]] && sleep 0.2; done
    # shellcheck disable=SC2046
    kill $(jobs -p)
    wait
}
trap stop EXIT

mungekey --create --keyfile="$folder/munge.key"
munged --foreground --key-file="$folder/munge.key" --socket="$folder/munge.socket" \
    --pid-file="$folder/munge.pid" --seed-file="$folder/munge.seed" &> "$folder/munge.log" &
for _ in {1..50}; do [[ -S $folder/munge.socket ]] || sleep 0.1; done
slurmctld -D &> "$folder/controller.log" &
slurmd -D &> "$folder/node.log" &
for _ in {1..60}; do [[ $(sinfo --noheader --format=%t) == idle ]] && break || sleep 0.5; done
[[ $(sinfo --noheader --format=%t) == idle ]]
echo ready
cat > /dev/null
