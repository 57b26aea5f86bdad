# An agent for requests such as "job17 slow". Each line of its answer says which of how many it is.
set -- $(grep -o 'job[0-9]* [a-z]*' | tail -n 1)
job=$1 kind=$2
[ "$job" ] || exit 1 # the connector died before it had written the prompt

namespace=$(readlink /proc/self/ns/pid || echo none)
report() { echo "$1 $job $namespace $$ $child" >>"$CHAOS_REPORTS"; }

# Two tools that never end by themselves. One leaves its session, where `setsid` exists.
sleep 3600 >/dev/null 2>&1 &
child=$!
setsid sleep 3600 >/dev/null 2>&1 &
report started

case $kind in
    quick) sleep 0.05; echo "$job line 1 of 1" ;;
    failing) exit 1 ;;
    long) awk -v job="$job" 'BEGIN {
        for (n = 1; n <= 40; n++) printf "%s line %d of 40 %0900d\n\n", job, n, 0
    }' ;;
    slow)
        printf '%s\n\n' "$job line 1 of 2"
        sleep 1; report drafting; sleep 0.5
        echo "$job line 2 of 2" ;;
    gated)
        for n in 1 2; do
            printf '%s\n\n' "$job line $n of 3"
            until [ -e "gate$n" ]; do sleep 0.05; done
        done
        echo "$job line 3 of 3" ;;
esac
report finished
