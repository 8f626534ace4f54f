# shellcheck shell=bash
# Sourced by the suites that test deployment. A case is a function, which fails when a command does.
set -euo pipefail

# Nothing of the user's may lead a program to another service.
for name in "${!PG@}" "${!EXPID_@}"; do
    [[ $name == EXPID_SOURCE || $name == EXPID_*PROGRAM ]] || unset "$name"
done
scratch=$(mktemp -d)
chmod 755 "$scratch"
trap 'rm -rf "$scratch"' EXIT

# run_cases FUNCTION...: runs each in a subshell and a directory of its own.
run_cases() {
    local name status passed=0 failed=0 skipped=0
    for name; do
        mkdir -m 777 "$scratch/$name"
        set +e
        (
            set -eE
            trap 'echo "line $LINENO: $BASH_COMMAND" >&2' ERR
            trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
            cd "$scratch/$name"
            "$name"
        )
        status=$?
        set -e
        case $status in
        0) passed=$((passed + 1)) && echo "ok: $name" ;;
        77) skipped=$((skipped + 1)) ;;
        *) failed=$((failed + 1)) && echo "FAILED: $name" ;;
        esac
    done
    echo "$passed passed, $failed failed, $skipped skipped"
    ((failed == 0))
}

# refused TEXT COMMAND...: the command fails, and says TEXT.
refused() {
    local said
    if said=$("${@:2}" 2>&1) || [[ $said != *"$1"* ]]; then
        echo "expected a refusal with '$1', but got: $said" >&2
        return 1
    fi
}

# start_server [COMMAND...]: starts 'expid serve' on a free port, and sets `server` and EXPID_URL.
start_server() {
    : >server.log
    "$@" expid serve --listen 127.0.0.1:0 2>>server.log &
    server=$!
    export EXPID_URL=
    until [[ $EXPID_URL ]]; do
        kill -0 "$server" 2>/dev/null || { cat server.log >&2 && return 1; }
        sleep 0.1
        EXPID_URL=$(sed -nE '/"listening"/s/.*"url":"([^"]+)".*/\1/p' server.log)
    done
}

stop_server() {
    kill "$server"
    wait "$server"
}

# does_the_main_job EXAMPLES: with the expid on PATH.
does_the_main_job() {
    "$1/demo" >transcript
    grep -qx 'training from epoch 10 to 20' transcript
    grep -q '^identical: ' transcript
}
