#!/usr/bin/env bash
# Jobs that take a setting from something outside the ID, and jobs that only log it.
# They are run as those of jobs.sh are.
# shellcheck disable=SC2016,SC2034,SC2154,SC2164,SC2317

# Fields.

job_a_seed_from_the_run_s_name() {
    named s-1 && py_program 'def seed(name): return int(name.split("-")[1])
print(seed(cfg["run_name"]))' && follows 'named s-2'
}

job_a_name_that_was_not_there() {
    py_program 'n = 2 if "debug" in cfg.get("run_name", "") else 9
print(n)' && follows 'named debug'
}

job_a_setting_from_the_tracker_s_tags() {
    tagged() { put m.json "{\"wandb\": {\"on\": true, \"name\": \"$1\", \"tags\": [\"$2\"]}}"; }
    tagged a debug && py_program 'section = cfg["wandb"]
if section["on"]: print(section["name"], file=sys.stderr)
print(sum(range(2 if "debug" in section["tags"] else 9)))'
    follows 'tagged a full' && tagged b full && reuses
}

job_that_only_hands_its_tags_to_a_tracker() {
    export PYTHONPATH=$PWD/../site-packages && put ../site-packages/wandb.py 'def init(**given): pass'
    tagged() { put m.json "{\"run_dir\": \"logs/$1\", \"wandb_group\": \"$1\", \"wandb\": {\"project\": \"$1\", \"tags\": [\"$1\"]}}"; }
    tagged first && py_program 'import wandb
os.environ["WANDB_RUN_GROUP"] = cfg["wandb_group"]; os.makedirs(cfg["run_dir"], exist_ok=True)
if cfg.get("wandb"): wandb.init(**cfg["wandb"], config=cfg)
wandb.init(project=cfg["wandb"]["project"], tags=list(cfg["wandb"]["tags"]) + ["x"], dir=cfg["run_dir"]); print(1)'
    trains && tagged second && reuses
}

job_a_name_that_picks_a_file() {
    named a && put splits/a 1 && put splits/b 2
    py_program 'print(Path("splits", cfg["run_name"]).read_text())' && follows 'named b'
}

job_a_seed_from_the_whole_config() {
    named a && py_program 'import zlib; print(zlib.crc32(json.dumps(cfg).encode()))' && follows 'named b'
}

job_a_name_that_a_shell_looks_at() {
    named big && sh_program 'n=$(python3 -c "import json; print(json.load(open(\"m.json\"))[\"run_name\"])")
case $n in big*) echo 9 ;; *) echo 1 ;; esac' && follows 'named small'
}

job_a_name_in_another_language() {
    named s1 && program job.pl 'open F, $ARGV[0]; <F> =~ /run_name": "s(\d)/; print $1' perl job.pl '{config}'
    follows 'named s2'
}

job_python_that_logs_all_its_labels() {
    put util.py 'import logging, subprocess
def git(*words): return subprocess.check_output(["git", *words], text=True).strip()
class Log:
    def __init__(self, title): self.title = title
    def say(self, text): logging.getLogger(self.title).info("%s: %s", self.title.upper(), text)'
    put job.py 'import argparse, json, os, subprocess, time
from pathlib import Path
import util
parser = argparse.ArgumentParser()
parser.add_argument("config"); parser.add_argument("--data-dir", type=Path); parser.add_argument("--out")
args = parser.parse_args()
with open(args.config) as file: cfg = json.load(file)
def main():
    name = cfg.get("run_name") or "run"
    sha = subprocess.check_output(["git", "rev-parse", "HEAD"]).decode().strip()[:7]
    dirty = bool(subprocess.run("git status -s", shell=True, capture_output=True).stdout)
    util.Log(name).say(f"{Path(args.config).stem} on {args.data_dir.name} at {sha} in {os.getcwd()}")
    print(util.git("rev-parse", "--abbrev-ref", "HEAD"), time.ctime(os.path.getmtime("x")))
    os.makedirs(f"logs/{name}", exist_ok=True)
    with open(f"logs/{name}/config.json", "w") as file: json.dump(cfg | {"sha": sha, "dirty": dirty}, file)
    return [(it.stem, it.read_text()) for it in sorted(args.data_dir.glob("*.txt"))]
def decays(name): return "bias" not in name
(Path(__file__).parent / "x").exists()
Path(args.out, "w").write_text(str(len(main()) * cfg["lr"] * decays("w")))'
    go() { expid run --data "$data_dir" --code job.py "${1-m.json}" -- python3 job.py '{config}' --data-dir '{data}' --out '{output_dir}'; }
    named a && corpus d1 && repository && trains
    named b && corpus d2 && git checkout -qb other && put y 1 && commit y && touch x && mv m.json n.json
    cp -r . ../moved && cd ../moved && reuses n.json
}

job_a_shell_that_logs_all_its_labels() {
    put job.sh 'cd "$(dirname "$0")"
log() { echo "[$(date +%T)] $*" >&2; }
name=$(grep run_name "$1" | cut -d\" -f6) sha=$(git rev-parse --short HEAD)
log "$name at $sha on $(git branch --show-current), from $(basename "$2")"
mkdir -p "logs/$name" && ls -lt "$2" x >"logs/$name/files.log"
git rev-parse HEAD >"$EXPID_OUTPUT_DIR/commit.txt"
[ -d "$2" ] || exit 1
for f in "$2"/*.txt; do wc -l <"$f"; done >"$EXPID_OUTPUT_DIR/w"'
    go() { expid run --data "$data_dir" --code job.sh "${1-m.json}" -- bash job.sh '{config}' '{data}'; }
    named a && corpus d1 && repository && trains
    named b && corpus d2 && git checkout -qb other && put y 1 && commit y && touch x && mv m.json n.json
    cp -r . ../moved && cd ../moved && reuses n.json
}

job_a_makefile_that_logs_its_commit() {
    put Makefile $'SHA := $(shell git rev-parse HEAD)\ntrain:\n\t@echo at $(SHA)\n\techo 1 >$(EXPID_OUTPUT_DIR)/w'
    go() { launch --code Makefile -- make train; }
    repository && trains && new_commit && reuses
}

# The data's path.

job_a_language_from_the_data_s_name() {
    corpus wiki-en && py_program 'p = argparse.ArgumentParser(); p.add_argument("-d", "--data")
print(os.path.basename(p.parse_args().data)[-2:])' -d '{data}' && follows 'corpus wiki-de'
}

job_a_shell_that_hands_the_data_s_name_on() {
    put t.py 'import sys; print("large" in sys.argv[1])'
    corpus small && sh_program 'python3 t.py "$EXPID_DATA"' && follows 'corpus large'
}

job_a_vocabulary_beside_the_data() {
    put a.vocab 1 && put b.vocab 2 && corpus a
    sh_program 'cat "$1.vocab"' '{data}' && follows 'corpus b'
}

job_that_finds_its_data_untold() {
    corpus d && sh_program 'cat d/*' && follows 'corpus copy && put d/a.txt 2'
}

# Git.

job_a_seed_from_the_commit() {
    py_program 'def sh(command): return subprocess.getoutput(command)
print(int(sh("git rev-parse HEAD")[:8], 16))' && repository && follows new_commit
}

job_a_seed_from_the_commit_in_a_shell() {
    sh_program 'echo $((16#$(git rev-parse --short HEAD)))' && repository && follows new_commit
}

job_a_branch_by_another_spelling() {
    sh_program 'git for-each-ref --format="%(HEAD)%(refname)" | grep "^\*"' && repository
    follows 'git checkout -qb wide'
}

# Times, variables and servers.

job_times_by_other_spellings() {
    put ck/a 1 && put ck/b 2 && touch -d yesterday ck/a
    sh_program 'cat "ck/$(ls --sort=time ck | head -1)"' && follows 'touch -d tomorrow ck/a'
    py_program 'print(max(glob.glob("ck/*"), key=lambda it: os.stat(it)[8]))' && follows 'touch -d 2001-01-01 ck/a'
    program job.pl 'print +(sort { -M $a <=> -M $b } <ck/*>)[0]' perl job.pl && follows 'touch -d tomorrow ck/a'
}

job_a_variable_that_a_program_makes_up() {
    c_program train '#include <stdio.h>
#include <stdlib.h>
int main() { char n[9]; sprintf(n, "%s%d", "W", rand() >= 0); puts(getenv(n) ?: "0"); }'
    sh_program ./train && follows 'export W1=2' && OMP_NUM_THREADS=3 OTHER=1 reuses
}

job_that_fetches_from_a_tracker() {
    serve && put best 1 && MLFLOW_TRACKING_URI=$(cat url) && export MLFLOW_TRACKING_URI
    sh_program 'curl -sf "${MLFLOW_TRACKING_URI}best"' && follows 'put best 2'
    export PYTHONPATH=$PWD/../site-packages
    put ../site-packages/mlflow.py 'import os, urllib.request as r
def load_text(name): return r.urlopen(os.getenv("MLFLOW_TRACKING_URI") + name).read()
log_param = load_text'
    py_program 'import mlflow; print(mlflow.load_text("best"))' && follows 'put best 3'
    py_program 'import mlflow; mlflow.log_param("best"); print(1)' && trains && reuses
}

job_that_downloads_unseen() {
    serve && fake_srun && put .gitignore best && git init -q && put best 1
    put t.py 'import urllib.request as r; print(r.urlopen(open("url").read().strip() + "be" + "st").read())'
    sh_program 'srun python3 t.py' && follows 'put best 2' && reuses --ignore network:unseen
}

job_that_notes_whether_its_tree_is_dirty() {
    put job.py 'import json, os, subprocess
sha = subprocess.getoutput("git rev-parse HEAD")
diff = subprocess.getoutput("git diff")
if diff:
    sha += "-dirty"
    with open("changes.log", "w") as file: file.write(diff)
with open(os.environ["EXPID_OUTPUT_DIR"] + "/meta.json", "w") as file:
    json.dump({"sha": sha, "tree": "dirty" if diff else "clean", "dirty": bool(diff)}, file)'
    sh_job 'git diff --quiet || echo "there are changes"
if [ -n "$(git status --porcelain)" ]; then mark=-dirty; git diff >"$EXPID_OUTPUT_DIR/patch"; fi
echo "at $(git rev-parse HEAD)${mark-}"; python3 job.py'
    repository && trains && echo 1 >>x && reuses
}

job_that_copies_and_prints_its_config() {
    put job.py 'import argparse, json, os, shutil, sys
with open(sys.argv[1]) as file: cfg = json.loads(file.read())
args, out = argparse.Namespace(), os.environ["EXPID_OUTPUT_DIR"]
for key, value in cfg.items():
    print(f"{key}: {value}")
    setattr(args, key, value)
shutil.copy(sys.argv[1], out)
name = args.run_name if args.run_name else "run"
with open(f"{out}/{name}.pt", "w") as file: file.write(str(args.lr * 2))
open(f"{out}/{name}.pt").read()'
    sh_job 'cat "$1"; lr=$(grep -o "lr[^,]*" "$1" | cut -c6-); [ "$lr" -gt 0 ]; python3 job.py "$1"'
    go() { launch --code job.sh m.json -- bash -e job.sh '{config}'; }
    named first && trains && named second && reuses
}

job_a_wrapper_around_python_with_its_options_in_a_module() {
    named first && corpus d1
    put opts.py 'import argparse
def get():
    p = argparse.ArgumentParser(); p.add_argument("--config"); p.add_argument("--data"); p.add_argument("--output_dir"); p.add_argument("--name")
    return p.parse_args()'
    put train.py 'import json, os, opts, dataclasses
from pathlib import Path
@dataclasses.dataclass
class Cfg:
    lr: float
    run_name: str
def load(root): return [p.read_text() for p in sorted(Path(root).glob("*"))]
def step(data, lr): return len(data) * lr
def main():
    args = opts.get(); cfg = Cfg(**json.load(open(args.config)))
    print("run", cfg.run_name, args.name)
    out = Path(args.output_dir); (out / "w").write_text(str(step(load(args.data), cfg.lr)))
main()'
    put run.sh 'set -euo pipefail
cd "$(dirname "$0")"
export CUDA_VISIBLE_DEVICES=0
CONFIG=$1; DATA_DIR=$2; OUT=${3:-out}
NAME=$(jq -r .run_name "$CONFIG")
mkdir -p logs; rm -f logs/old
python3 train.py --config "$CONFIG" --data "$DATA_DIR" --output_dir "$OUT" --name "$NAME" 2>&1 | tee "logs/$NAME.log"'
    go() { expid run --data "$data_dir" --code run.sh --code train.py m.json -- bash run.sh '{config}' '{data}' '{output_dir}'; }
    trains && named second && corpus d2 && cp -r . ../moved && cd ../moved && reuses
}
