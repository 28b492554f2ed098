# The start-up script of every worker of a slice that the launcher creates. It makes the slice delete
# itself, because the launcher may be on a laptop that is asleep from the moment the request is queued.
# The launcher puts NAME, PROJECT, ZONE, IDLE_SECONDS and MAX_SECONDS above this text.
PATH="$PATH:/snap/bin"
marks="${TMPDIR:-/tmp}/rubert-launch-$NAME"

# JAX starts and stops slowly on v5e and newer without huge pages.
echo always | tee /sys/kernel/mm/transparent_hugepage/enabled >/dev/null

delete_when_unused() {
    boot=$(date +%s)
    while sleep 1; do
        : >"$marks.watched"
        now=$(date +%s)
        busy=$(stat -c %Y "$marks.heartbeat" || echo "$boot")
        if [ $((now - busy)) -gt "$IDLE_SECONDS" ] || [ $((now - boot)) -gt "$MAX_SECONDS" ]; then
            set -- compute tpus queued-resources delete "$NAME" --project="$PROJECT" --zone="$ZONE" --force --quiet
            # The gcloud of older images has queued resources in its alpha track only.
            gcloud "$@" || gcloud alpha "$@" || sleep 60
        fi
    done
}

# Whatever runs this script waits for as long as its output is held open.
exec </dev/null >/dev/null 2>&1
trap '' HUP
delete_when_unused &
