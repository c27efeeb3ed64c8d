#!/usr/bin/env bash
#SBATCH --job-name=ncclrec-accept
#SBATCH --output=ncclrec-accept-%j.log
#
# Accepts a cluster in one submission: records an NCCL sweep, runs the other benchmarks that you
# name, imports what they print, and checks it all against profiles. Give it one task for each GPU:
#
#   sbatch --nodes=2 --ntasks-per-node=8 --gpus-per-node=8 accept.sbatch --profile h100x8-ib
#
#   --profile FILE-or-NAME  what to check against; needed, and may be repeated
#   --output FOLDER         the run directory (ncclrec-accept-JOB)
#   --bench OPTIONS         for ncclrec-bench, such as '--max 1G'
#   --each-node             also sweep every node alone, which tells a bad node from a bad fabric
#   --osu COMMAND           runs on two nodes, one task on each, if it is a test between two
#                           processes (osu_bw, osu_bibw, osu_latency), else on all the tasks
#   --hpl COMMAND           runs on all the tasks
#   --ior COMMAND           likewise
#   --speedtest COMMAND     runs on one task
#
# The last four may be repeated. A COMMAND is a line for bash. ncclana and ncclrec-bench must be in
# PATH, and the run directory on a file system that the nodes share. The exit status is that of
# `ncclana check`, or 1 if that passed although a step failed.
set -uo pipefail

give_up() {
	echo "accept.sbatch: $*" >&2
	exit 2
}

profiles=()
bench_options=()
kinds=()
commands=()
failures=()
each_node=false
run=ncclrec-accept-${SLURM_JOB_ID-}

while [ $# -gt 0 ]; do
	option=$1
	shift
	case $option in
	--each-node) each_node=true && continue ;;
	--*=*) set -- "${option#*=}" "$@" && option=${option%%=*} ;;
	esac
	[ $# -gt 0 ] || give_up "$option is unknown, or lacks its value"
	case $option in
	--profile) profiles+=("$1") ;;
	--output) run=$1 ;;
	--bench) read -ra bench_options <<<"$1" ;;
	--osu | --hpl | --ior | --speedtest) kinds+=("${option#--}") && commands+=("$1") ;;
	*) give_up "unknown option $option; the top of this script lists them" ;;
	esac
	shift
done

[ -n "${SLURM_JOB_ID-}" ] || give_up "submit this with sbatch"
[ ${#profiles[@]} -gt 0 ] || give_up "--profile is needed"
for program in ncclana ncclrec-bench; do
	command -v $program >/dev/null || give_up "$program is not in PATH"
done
# Before the allocation is spent on a run that could not be judged.
ncclana profile --validate "${profiles[@]}" || exit 2
[ ! -e "$run/output" ] || give_up "$run already holds an acceptance run"
mkdir -p "$run/output" || exit 2

nodes=$SLURM_JOB_NUM_NODES
tasks=${SLURM_NTASKS:-$nodes}
tasks_per_node=$((tasks / nodes))

# measure NAME NODES TASKS SRUN-ARGUMENT...: runs one step, and imports what it printed.
measure() {
	local name=$1 step_nodes=$2 step_tasks=$3 output=$run/output/$1.txt status=0
	shift 3
	echo "== $name: $step_tasks tasks on $step_nodes nodes, into $output"
	srun --nodes="$step_nodes" --ntasks="$step_tasks" --kill-on-bad-exit=1 \
		--ntasks-per-node=$(((step_tasks + step_nodes - 1) / step_nodes)) "$@" \
		>"$output" 2>&1 || status=1
	ncclana import benchmark "$output" --nodes "$step_nodes" --ranks "$step_tasks" -o "$run" ||
		status=1
	[ $status = 0 ] || tail -n 5 "$output"
	return $status
}

if $each_node; then
	declare -A sweeps
	for node in $(scontrol show hostnames "$SLURM_JOB_NODELIST"); do
		measure "nccl-$node" 1 "$tasks_per_node" --nodelist="$node" \
			ncclrec-bench --gpus 1 "${bench_options[@]}" &
		sweeps[$node]=$!
	done
	for node in "${!sweeps[@]}"; do
		wait "${sweeps[$node]}" || failures+=("nccl-$node")
	done
fi

measure nccl "$nodes" "$tasks" ncclana record -o "$run" -- \
	ncclrec-bench --gpus 1 "${bench_options[@]}" || failures+=(nccl)

for i in "${!commands[@]}"; do
	name=${kinds[i]}-$((i + 1))
	shape=("$nodes" "$tasks")
	if [ "${kinds[i]}" = speedtest ]; then
		shape=(1 1)
	elif [ "${kinds[i]}" = osu ] && [[ ${commands[i]} =~ osu_(bw|bibw|latency) ]]; then
		shape=($((nodes > 1 ? 2 : 1)) 2)
	fi
	measure "$name" "${shape[@]}" bash -c "${commands[i]}" || failures+=("$name")
done

ncclana check "${profiles[@]/#/--profile=}" --junit "$run/check.xml" "$run"
status=$?
if [ ${#failures[@]} -gt 0 ]; then
	echo "FAILED steps, whose output is in $run/output: ${failures[*]}"
	[ $status != 0 ] || status=1
fi
exit $status
