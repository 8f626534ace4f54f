#!/usr/bin/env bash
# What the jobs of jobs.sh, labels.sh and programs.sh are written with.
# shellcheck disable=SC2016,SC2119,SC2120,SC2317

SAVE='echo w >"$EXPID_OUTPUT_DIR/w"'

sh_job() {
    put job.sh "$1"$'\n'"$SAVE"
    go() { launch --code job.sh "$@" -- bash -e job.sh; }
}

py_job() {
    put job.py "import os, pathlib, sys
$1
pathlib.Path(os.environ['EXPID_OUTPUT_DIR'], 'w').write_text('w')"
    go() { launch --code job.py "$@" -- python3 job.py; }
}

c_program() {
    printf '#define _GNU_SOURCE\n%s\n' "$2" | cc -w -pthread -xc - -o "$1"
}

fake_srun() {
    put ../bin/srun $'#!/bin/sh\nexec "$@"'
    chmod +x ../bin/srun
}

# As the real one, it takes the job out of the watcher's sight.
blind_srun() {
    fake_srun && put ../bin/srun $'#!/bin/sh\nLD_PRELOAD= exec "$@"'
}

commit() {
    git add "${1:-.}" && git -c user.name=a -c user.email=a@example.org commit -qm a
}

# says PATTERN ARGUMENTS: launches, and expects a line of expid's to begin so.
says() {
    said=$(go "${@:2}" 2>&1) && grep -q "^expid: $1" <<<"$said" && return
    printf 'line %s: expected "%s", but got:\n%s\n' "${BASH_LINENO[1]}" "$1" "$said"
    exit 1
}

trains() { says start "$@"; }
reuses() { says 'done' "$@"; }
misses() { says "start.*$1" "${@:2}"; }

# It trains with no word but expid's usual lines, and is then done.
is_ordinary() {
    trains
    ! grep -v '^expid: \(start\|writing in\|warning: /model: no budget\)' <<<"$said" || exit 1
    reuses
}

# Starts a server outside the job, and writes its URL to the file `url`.
serve() {
    mkfifo ../ready
    timeout 120 python3 -c 'import http.server as h
server = h.HTTPServer(("127.0.0.1", 0), h.SimpleHTTPRequestHandler)
print(f"http://127.0.0.1:{server.server_port}/", flush=True)
server.serve_forever()' >../ready 2>/dev/null &
    # shellcheck disable=SC2064
    trap "kill $!" EXIT
    head -1 ../ready >url
    export no_proxy='*'
}

# program FILE TEXT COMMAND...: the command prints its result, and is given m.json.
program() {
    put "$1" "$2" && chmod +x "$1"
    [ -e m.json ] || put m.json '{"lr": 1}'
    code=$1 words=("${@:3}")
    go() {
        local data=(--content-id "$DATA")
        [ -z "${data_dir-}" ] || data=(--data "$data_dir")
        expid run "${data[@]}" --code "$code" "${options[@]}" "$@" "${config-m.json}" -- \
            sh -c '"$@" >"$EXPID_OUTPUT_DIR/w"' "$DATA" "${words[@]}"
    }
}

# always OPTIONS: each launch of the program gets them.
always() { options=("$@"); }

sh_program() { program job.sh "$1" bash -e job.sh "${@:2}"; }

py_program() {
    program job.py "import argparse, glob, json, os, subprocess, sys
from pathlib import Path
cfg = json.load(open(os.environ['EXPID_CONFIG']))
$1" python3 job.py "${@:2}"
}

# follows CHANGE: the change gives another result, and the next launch must give that one.
follows() {
    local before after fresh
    before=$(go --print uri) && eval "$1" && after=$(go --print uri) || exit 1
    cmp -s "$before/w" "$after/w" || return 0
    fresh=$(go --print uri --replicate 1) || exit 1
    cmp -s "$before/w" "$fresh/w" && echo 'the change makes no difference' || echo 'a false hit'
    exit 1
}

named() { put m.json "{\"lr\": 1, \"run_name\": \"$1\"}"; }
corpus() { put "$1/a.txt" "$DATA" && data_dir=$1; }
repository() { git init -qb main && put x 0 && commit; }
new_commit() { echo 1 >>x && commit x; }
