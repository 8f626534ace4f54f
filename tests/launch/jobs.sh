#!/usr/bin/env bash
# Jobs as people write them, each launched several times. jobs.c runs every function whose name
# begins with job_, in an empty directory `project`, beside a directory `bin` that is on the path.
# The scripts inside are quoted so that the job expands them, and `go` is called by the helpers.
# shellcheck disable=SC2016,SC2154,SC2164,SC2317

# Files outside the project.

job_weights_at_a_computed_path() {
    py_job 'open(os.path.join(*open("where").read().split()))' && put ../zoo/w 1
    put where "$(dirname "$PWD") zoo w"
    trains && put ../zoo/other 1 && reuses && put ../zoo/w 2 && misses zoo/w
}

job_weights_that_a_config_group_names() {
    sh_job 'cat "$(cut -d" " -f2 conf/base.yaml)"' && put ../zoo/w 1
    put conf/base.yaml "weights: $(dirname "$PWD")/zoo/w"
    trains && reuses && put ../zoo/w 2 && misses zoo/w
}

job_a_package_installed_for_editing() {
    py_job 'import mylib' && put ../src/mylib.py 'X = 1'
    export PYTHONUSERBASE=$PWD/../user
    put "$(python3 -m site --user-site)/mylib.pth" "$PWD/../src"
    trains && put ../src/mylib.py 'X = 1  # one' && reuses
    put ../src/mylib.py 'X = 22' && misses mylib.py
}

job_another_checkout_that_looks_installed() {
    sh_job '. "$(cat where)"' && put where ../tools/lib/common.sh
    put ../tools/lib/common.sh : && mkdir ../tools/bin ../tools/.git
    trains && reuses && put ../tools/lib/common.sh true && misses common.sh
}

job_the_hub_s_cache_in_another_home() {
    py_job 'import glob; [open(f) for f in glob.glob(str(pathlib.Path.home() / ".cache" / "hub" / "*"))]'
    put ../ann/.cache/hub/w 1 && put ../bob/.cache/hub/w 2
    export HOME=${PWD%/*}/ann
    trains && reuses && HOME=${PWD%/*}/bob misses HOME
}

job_another_scratch_disk() {
    sh_job 'cat "$SCRATCH/w"' && put ../one/w 1 && put ../two/w 2
    export SCRATCH=${PWD%/*}/one
    trains && reuses && SCRATCH=${PWD%/*}/two misses SCRATCH
}

job_a_neighbour_of_a_checkout_that_moves() {
    sh_job 'cat ../w' && put ../w 1 && trains
    cp -r . ../beside && cd ../beside && reuses
    put ../far/w 2 && cp -r . ../far/project && cd ../far/project && misses '\.\./w'
}

job_an_override_outside_that_appears() {
    sh_job 'up=$(dirname "$(pwd)"); [ -e "$up/site/override" ] || :'
    trains && reuses && put ../site/override 1 && misses override
}

job_a_link_that_the_job_makes() {
    sh_job 'ln -s "$(cat where)" "$EXPID_OUTPUT_DIR/base"; cat "$EXPID_OUTPUT_DIR/base"'
    put ../zoo/w 1 && put where "${PWD%/*}/zoo/w"
    trains && reuses && put ../zoo/w 2 && misses zoo/w
}

job_weights_that_look_like_a_back_up() {
    sh_job 'cat w.orig' && put w.orig 1
    trains && put job.sh.orig 1 && reuses
    put w.orig 2 && misses w.orig
}

# Files that the job makes, moves or removes.

job_a_directory_that_is_moved_before_it_is_read() {
    sh_job 'rm -rf work; mv inbox work; cat work/*' && put inbox/a 1
    trains && put inbox/a 2 && misses work/a
}

job_a_flag_that_is_removed() {
    sh_job 'if [ -e reset ]; then rm reset; fi' && touch reset
    trains && misses reset && reuses
}

job_a_file_that_is_made_unless_it_is_there() {
    sh_job 'n=w; [ -e $n.pt ] || seq 50 >$n.pt; cat $n.pt'
    trains && reuses && put w.pt 5 && misses w.pt
}

job_that_goes_on_from_the_last_experiment() {
    sh_job 'last=$(ls exps | tail -1); next=exps/exp$((${last#exp} + 1))
mkdir $next; cat exps/$last/w >$next/w'
    put exps/exp1/w 1 && trains && misses exps/
}

# Finding modules and programs.

job_an_optional_plug_in() {
    py_job 'import importlib
try: importlib.import_module("site_" + open("name").read().strip())
except ImportError: pass'
    put name a && trains && reuses && put site_a.py 'X = 1' && misses '\./'
}

job_a_copy_of_an_installed_module() {
    sh_job 'python3 t.py' && put t.py 'import random'
    trains && put other.py '' && reuses && put random.py 'X = 1' && misses random.py
}

job_another_copy_of_a_program() {
    put a/tool '#!/bin/sh' && put b/tool '#!/bin/bash' && chmod +x ./*/tool && sh_job tool
    PATH=$PWD/a:$PATH trains && PATH=$PWD/a:$PATH:/more reuses && PATH=$PWD/b:$PATH misses path
}

# Variables.

job_variables_that_are_picked_by_prefix() {
    sh_job 'env | grep ^HP_ || :' && trains && OTHER=1 reuses && HP_LR=1 misses HP_LR
}

job_a_variable_in_a_file_of_arguments() {
    sh_job 'eval "echo $(cat args.txt)"' && put args.txt '--lr $LR'
    trains && OTHER=1 reuses && LR=1 misses args.txt
}

job_a_variable_of_python_dash_c() {
    go() { launch --code v1 -- python3 -c 'import os; e = os.environ; e.get("LR"); open(e["EXPID_OUTPUT_DIR"] + "/w", "w").write("w")'; }
    trains && OTHER=1 reuses && LR=2 misses ''
}

job_a_variable_of_a_here_document() {
    sh_job $'python3 - <<E\nimport os; os.getenv("LR")\nE'
    trains && OTHER=1 reuses && LR=2 misses LR
}

job_a_variable_of_a_makefile() {
    put Makefile $'LR ?= 1\ntrain:\n\t@echo $(LR) >$(EXPID_OUTPUT_DIR)/w'
    go() { launch --code v1 -- make train; }
    trains && OTHER=1 reuses && LR=2 misses Makefile
}

job_a_variable_of_perl() {
    put job.pl 'open F, ">$ENV{EXPID_OUTPUT_DIR}/w"; print F $ENV{LR} // 1'
    go() { launch --code job.pl -- perl job.pl; }
    LR=1 trains && LR=1 SLURM_JOB_ID=2 reuses && LR=2 misses LR
}

job_a_variable_of_a_compiled_program() {
    c_program train 'char *getenv(); int main() { return getenv("RATE") == (char *)1; }'
    sh_job './train'
    trains && OTHER=1 reuses && RATE=2 misses RATE
}

job_a_variable_of_a_config_group() {
    sh_job 'cat conf/*' && put conf/sgd.yaml 'lr: ${oc.env:LR,0.1}'
    trains && OTHER=1 reuses && LR=2 misses LR
}

job_a_variable_that_a_package_reads_for_the_code() {
    py_job 'option = dict(envvar="LR")'
    trains && OTHER=1 reuses && LR=2 misses LR
    py_job 'settings = dict(env_prefix="APP_")'
    trains && SLURM_JOB_ID=1 reuses && APP_LR=2 misses job.py
}

job_a_variable_that_only_libraries_read() {
    py_job 'list({"a", "b"})'
    PYTHONHASHSEED=1 trains && PYTHONHASHSEED=1 reuses && PYTHONHASHSEED=2 misses PYTHONHASHSEED
}

job_another_copy_of_a_module() {
    sh_job 'python3 -m net' && put v1/net.py 'X = 1' && put v2/net.py 'X = 2'
    PYTHONPATH=$PWD/v1 trains && cp -r . ../moved && cd ../moved
    PYTHONPATH=$PWD/v1:v1 reuses && PYTHONPATH=v2 misses PYTHONPATH
}

# The machine, and streams.

job_gpus_that_the_code_counts() {
    py_job 'batch = lambda torch: 32 * torch.cuda.device_count()'
    CUDA_VISIBLE_DEVICES=0 trains && CUDA_VISIBLE_DEVICES=3 reuses
    CUDA_VISIBLE_DEVICES=0,1 misses GPUs
}

job_gpus_that_a_library_counts() {
    sh_job '(: </dev/nvidiactl) 2>&- || :'
    CUDA_VISIBLE_DEVICES=0 trains && CUDA_VISIBLE_DEVICES=3 reuses
    CUDA_VISIBLE_DEVICES=0,1 misses GPUs
}

job_processors_that_a_script_counts() {
    sh_job 'echo $((512 / $(nproc)))' && trains && reuses
    (($(nproc) > 1)) || return 0
    taskset -cp "$(taskset -cp $$ | grep -o '[0-9]*$')" $$ && misses nproc
}

job_processors_that_python_counts() {
    py_job 'print(512 // len(os.sched_getaffinity(0)))' && trains && reuses
    (($(nproc) > 1)) || return 0
    taskset -cp "$(taskset -cp $$ | grep -o '[0-9]*$')" $$ && misses nproc
}

job_a_setting_in_the_name_of_its_directory() {
    sh_job 'basename "$PWD" >"$EXPID_OUTPUT_DIR/lr"' && trains && reuses
    cp -r . ../lr-2 && cd ../lr-2 && misses "of the program's directory"
}

job_a_fold_for_each_task() {
    sh_job 'echo "$SLURM_PROCID"' && trains && SLURM_PROCID=0 reuses
    SLURM_PROCID=1 misses SLURM_PROCID
}

job_a_slow_pipe() {
    mkfifo ready~ && sh_job ': >ready~; cat'
    { cat ready~ && echo 1; } | trains
    { timeout 120 cat ready~ && echo 2; } | misses 'standard input'
}

job_standard_input_that_was_empty() {
    py_job 'sys.stdin.read()' && put ../in 1
    trains </dev/null && reuses </dev/null && misses 'standard input' <../in
}

job_a_stage_that_keeps_a_counter_and_reads_a_pipe() {
    sh_job 'n=seed; [ ! -e $n.txt ] || s=$(cat $n.txt); echo $((s + 1)) >$n.txt; cat'
    echo 1 | trains --stage encoded && launch --code v1 -- cp '{encoded_uri}/w' '{output_dir}'
}

job_a_named_pipe() {
    sh_job 'n=feed; cat $n.fifo' && mkfifo feed.fifo
    feed() { timeout 60 sh -c 'echo 1 >feed.fifo' >&- 2>&- & }
    feed && trains && feed && misses 'the pipe feed.fifo'
}

job_with_pipes_of_its_own() {
    sh_job 'p=$(mktemp -u); mkfifo $p; echo 1 >$p & cat $p <(echo 2) >/dev/null; rm $p'
    is_ordinary
}

job_an_inherited_descriptor() {
    sh_job 'read -r rate <&7' && put ../one 1 && put ../two 2
    trains 7<../one && reuses 7<../one 8<../two && misses 'descriptor 7' 7<../two
    misses 'descriptor 7' 7< <(echo 1) && misses 'descriptor 7' 7< <(echo 2)
}

# typed LINE COMMAND: runs a command whose standard input is a terminal, on which a line is typed.
typed() {
    python3 -c 'import os, subprocess, sys
keyboard, terminal = os.openpty()
os.write(keyboard, sys.argv[1].encode() + b"\n")
sys.exit(subprocess.run(sys.argv[2:], stdin=terminal).returncode)' "$@"
}

job_that_asks_at_the_terminal() {
    sh_job '[ ! -e asks ] || read -r rate'
    go() { typed 1 expid run --content-id "$DATA" --code job.sh -- bash job.sh; }
    trains && reuses && touch asks && misses asks && misses 'standard input'
}

job_that_takes_the_newest_file() {
    sh_job 'cat "$(ls -1t ck/* | head -1)"' && put ck/a 1 && put ck/b 2 && touch -d yesterday ck/a
    trains && reuses && touch -d tomorrow ck/a && misses 'time of ck/a'
}

job_that_takes_the_newest_of_many_files() {
    py_job 'open(max(os.scandir("ck"), key=os.path.getmtime))' && mkdir ck && touch ck/{1..300}
    trains && reuses && touch -d tomorrow ck/7 && misses 'time of ck'
}

job_that_runs_a_hook_if_it_is_executable() {
    sh_job 'if [ -x hook ]; then ./hook; fi' && put hook :
    trains && touch hook && reuses && chmod +x hook && misses 'mode of hook'
}

job_a_pipe_that_is_left_alone() {
    sh_job : && echo 1 | trains && echo 2 | reuses
}

# Sweeps.

job_a_sweep_under_srun() {
    sh_job : && fake_srun && git init -q
    put grid/a.yaml $'lr: 1\nbase: shared' && put grid/b.yaml $'lr: 2\nbase: shared'
    put grid/shared.yaml $'lr: 0\nbase: none' && git add .
    go() { launch --code job.sh grid/a.yaml -- srun bash job.sh; }
    trains && put grid/b.yaml $'lr: 3\nbase: shared' && reuses
    put grid/shared.yaml $'lr: 9\nbase: none' && misses shared.yaml
}

job_a_config_that_git_does_not_know_yet() {
    sh_job 'cat conf/*' && fake_srun && git init -q && git add . && put conf/new.yaml 1
    go() { launch --code job.sh -- srun bash job.sh; }
    trains && reuses && put conf/new.yaml 2 && misses conf/
}

job_a_sweep_inside_the_code() {
    sh_job 'cat "$EXPID_CONFIG" base.yaml' && put base.yaml 1
    put a.yaml $'lr: 1\nepochs: 1' && put b.yaml $'lr: 2\nepochs: 1'
    go() { launch --code . --budget-free --resumable "$1" -- bash job.sh; }
    trains a.yaml && trains b.yaml && put c.yaml 'lr: 3' && reuses a.yaml
    put a.yaml $'lr: 1\nepochs: 2' && says resume a.yaml && reuses b.yaml
    put base.yaml 2 && misses base.yaml b.yaml
}

# What FILE says beside its values.

job_layers_in_the_order_of_their_keys() {
    py_job 'import json; cfg = json.load(open(os.environ["EXPID_CONFIG"])); cfg["lr"], list(cfg["stack"])'
    put m.json '{"lr": 1, "stack": {"mul": 2, "add": 3}}' && trains m.json
    put other/n.json $'{"stack": {"mul": 2.0,\n "add": 3}, "lr": 1}' && reuses other/n.json
    put m.json '{"lr": 1, "stack": {"add": 3, "mul": 2}}' && misses 'order of the keys in stack' m.json
}

job_a_mapping_that_two_keys_share() {
    py_job 'open(os.environ["EXPID_CONFIG"]).read()'
    put m.yaml $'enc: {dim: 4}\ndec: {dim: 4}' && trains m.yaml
    put m.yaml $'enc: {dim: &d 4}\ndec: {dim: *d}' && reuses m.yaml
    put m.yaml $'enc: &a {dim: 4}\ndec: *a' && misses 'use of aliases' m.yaml
    put m.yaml $'enc: &b {dim: 4}\ndec: *b' && reuses m.yaml
}

job_a_config_that_a_shell_walks_through() {
    sh_job 'cat "$EXPID_CONFIG"' && put m.yaml "$(printf 'key_%s: 1\n' {1..90})" && trains m.yaml
    sed -i '1i # a comment' m.yaml && reuses m.yaml
    sed -i '$ s/90/89/; 90 s/89/90/' m.yaml && misses 'order of the keys in the config' m.yaml
}

job_a_config_that_is_never_opened() {
    sh_job : && put m.yaml $'a: 1\nb: 2' && trains m.yaml && put m.yaml $'b: 2\na: 1' && reuses m.yaml
}

job_a_seed_in_the_name_of_its_config() {
    sh_job 'seed=$(basename "$EXPID_CONFIG" .yaml); seq "$seed"' && put 1.yaml 'lr: 1' && cp 1.yaml 2.yaml
    trains 1.yaml && reuses ./1.yaml && misses 'path 1.yaml' 2.yaml && reuses 1.yaml
}

job_a_size_in_the_path_of_its_config() {
    py_job 'if "large" in sys.argv[1]: width = 2' && put small/m.yaml 'lr: 1' && cp -r small large
    go() { launch --code job.py "$1" -- python3 job.py '{config}'; }
    trains small/m.yaml && misses 'path small/m.yaml' large/m.yaml
}

job_a_fold_in_the_name_of_its_config() {
    py_job $'p = pathlib.Path(os.environ["EXPID_CONFIG"])\nrange(int(p.name[4]))'
    put fold1.yaml 'lr: 1' && cp fold1.yaml fold2.yaml && trains fold1.yaml && misses fold1 fold2.yaml
}

job_defaults_beside_its_config() {
    sh_job 'cat "$(dirname "$EXPID_CONFIG")/base"' && put a/m.yaml 'lr: 1' && cp -r a b
    put a/base 1 && put b/base 2 && cp a/m.yaml a/n.yaml
    trains a/m.yaml && reuses a/n.yaml && misses 'path a/' b/m.yaml
}

job_a_count_or_a_fraction() {
    sh_job 'cat "$EXPID_CONFIG"' && put m.yaml 'warmup: 1' && trains m.yaml
    put m.yaml 'warmup: 1.0' && misses 'number in warmup' m.yaml
}

job_a_mixture_in_the_order_of_the_corpus_config() {
    sh_job 'cat c.yaml' && put c.yaml 'mix: {a: 2, b: 3}' && trains --corpus c.yaml
    put c.yaml $'mix:\n  a: 2\n  b: 3' && reuses --corpus c.yaml
    put c.yaml 'mix: {b: 3, a: 2}' && misses 'keys in --corpus/mix' --corpus c.yaml
}

job_a_setting_in_the_name_of_its_branch() {
    sh_job 'case $(git branch --show-current) in wide) width=2 ;; esac' && git init -qb main && commit
    trains && put x 1 && commit x && reuses && git checkout -qb wide && misses 'git branch'
}

job_a_setting_in_its_tag_or_its_name_in_slurm() {
    sh_job '[ "$(git describe --always --tags)" != wide ] || width=2; echo "$SLURM_JOB_NAME"' && git init -q && commit
    trains && reuses && git tag wide && misses 'git commit' && SLURM_JOB_NAME=a misses SLURM_JOB_NAME
}

# The network.

job_weights_from_a_server() {
    sh_job 'curl -sf "$(cat url)"' && serve
    trains && misses 'network from 127.0.0.1' && reuses --ignore network:127.0.0.1
    py_job 'import urllib.request as r; r.urlopen(open("url").read().replace("127.0.0.1", "localhost"))'
    trains --ignore network:localhost && reuses
    trains --replicate 1 && misses 'network from localhost' --replicate 1
}

job_that_reports_to_the_service_and_to_a_tracker() {
    sh_job 'curl -s "$EXPID_URL" "$(cat url)" >/dev/null' && serve
    MLFLOW_TRACKING_URI=$(cat url) is_ordinary
}

job_that_downloads_or_streams_through_a_library() {
    serve && export PYTHONPATH=$PWD/../site-packages
    local get=$'(url):\n    import urllib.request as r; r.urlopen(url)'
    put ../site-packages/huggingface_hub/file_download.py "def http_get$get"
    put ../site-packages/huggingface_hub/hf_file_system.py "def _fetch_range$get"
    py_job 'from huggingface_hub.file_download import http_get as f; f(open("url").read())' && is_ordinary
    py_job 'from huggingface_hub.hf_file_system import _fetch_range as f; f(open("url").read())'
    trains && misses 'network from'
}

job_whose_processes_meet_on_loopback() {
    py_job 'import socket; s = socket.create_server(("127.0.0.1", 0)); socket.create_connection(s.getsockname())'
    is_ordinary
}

# Records that others make.

job_a_result_that_records_no_inputs() {
    sh_job 'cat a' && put a 1 && put ../old/w 1
    go() { launch --code v1 -- bash job.sh; }
    launch --dry --code v1 -- bash job.sh >../request.json
    run=$(expid register --request ../request.json --json | grep -o '"run":"[0-9a-f]*' | head -1)
    expid checkpoint "${run##*\"}" --final --uri ../old
    reuses && sleep 0.02 && put a 2 && trains && reuses && [[ $said != *'result is in'*/old ]]
}

job_exact_and_lossy() {
    sh_job '[ -n "$EXPID_CHECKPOINT" ] || { echo w >"$EXPID_OUTPUT_DIR/w"
        expid checkpoint --epoch 1 --uri "$EXPID_OUTPUT_DIR"; [ -e ../go~ ]; }'
    put m.yaml 'epochs: 2' && ! go m.yaml && touch ../go~
    says resume m.yaml && reuses --accept-lossy m.yaml
    trains --exact m.yaml && reuses --exact m.yaml
}

# Files that a job leaves for its next launch.

job_a_file_that_is_made_by_appending() {
    sh_job 'n=seeds; echo 1 >>$n.txt; cat $n.txt'
    trains && misses seeds.txt && misses seeds.txt && rm seeds.txt && reuses
}

job_a_seed_from_the_size_of_a_file_that_it_adds_to() {
    sh_job 'echo >>tally; stat -c %s tally >"$EXPID_OUTPUT_DIR/seed"'
    trains && misses 'size of tally' && misses 'size of tally' && rm tally && reuses
    py_job 'import random; random.seed(open("tally", "a").tell())' && put tally 1 && trains && misses 'size of tally'
}

job_that_writes_a_header_once() {
    py_job 'with open("all.csv", "a") as f:
    if f.tell() == 0 or os.path.getsize("all.csv") == 0: f.write("loss")'
    is_ordinary
}

job_overrides_that_are_touched_and_then_read() {
    sh_job 'n=extra; touch $n.args; cat $n.args'
    trains && reuses && put extra.args --fast && misses extra.args
}

job_a_database_that_is_made_on_opening() {
    py_job 'import sqlite3; sqlite3.connect("study" + ".db".lower()).execute("create table if not exists t (a)")'
    trains && misses study.db
}

job_a_cache_that_is_loaded_if_it_is_there() {
    sh_job 'n=stats; if [ -e $n.pt ]; then cat $n.pt; else echo 0 >$n.pt; fi'
    trains && misses stats.pt && reuses && put stats.pt 5 && misses stats.pt
}

job_a_counter_that_gives_each_launch_its_seed() {
    sh_job 'n=seed; s=$(cat $n.txt 2>&- || echo 0); echo $((s + 1)) >$n.txt'
    trains && misses seed.txt && misses seed.txt && rm seed.txt && reuses
}

job_a_counter_that_is_raised_and_then_read() {
    sh_job 'n=state; if [ -d $n ]; then s=$(cat $n/n); else mkdir $n; fi; echo $((s + 1)) >$n/n; cat $n/n'
    trains && misses state/n && misses state/n
}

job_a_state_that_each_launch_goes_on_from() {
    sh_job 'n=last; [ ! -e $n.pt ] || s=$(cat $n.pt); echo "$s" {1..50} >$n.pt'
    trains && misses last.pt && misses last.pt
}

job_a_cache_directory_that_is_loaded_if_it_is_there() {
    sh_job 'n=tok; if [ -d $n ]; then cat $n/v; else mkdir $n; seq 50 >$n/v; fi'
    trains && reuses && put tok/v 2 && misses tok/v
}

job_a_cache_on_a_shared_disk() {
    sh_job 'n=$(dirname "$(pwd)")/shared/f; [ -e $n ] || seq 50 >$n; cat $n' && mkdir ../shared
    trains && reuses && put ../shared/f 2 && misses shared/f
}

job_a_download_that_is_kept_at_home() {
    sh_job 'cd; n=vocab; [ -e $n.txt ] || seq 50 >$n.txt; cat $n.txt'
    mkdir ../home && export HOME=${PWD%/*}/home
    trains && reuses && put ~/vocab.txt 5 && misses vocab.txt
}

job_defaults_that_are_created_exclusively() {
    py_job 'name = "HP".lower()
try: open(name, "x").write("1")
except FileExistsError: pass
open(name).read()'
    trains && reuses && put hp 5 && misses hp
}

job_a_flag_with_a_computed_name() {
    sh_job 'n=reset; if [ -e $n.flag ]; then rm $n.flag; fi' && touch reset.flag
    trains && misses reset.flag && reuses
}

# Files that come from git.

job_a_config_from_another_branch() {
    sh_job 'n=h; git show tuned:${n}p' && git init -q && put hp 1 && commit && git branch tuned
    trains && reuses && put hp 2 && commit && git branch -f tuned && misses tuned
}

job_that_runs_a_snapshot_of_its_commit() {
    sh_job 'git archive HEAD | tar xC "$EXPID_OUTPUT_DIR"; cd "$EXPID_OUTPUT_DIR"; sh t*.sh'
    git init -q && put t.sh : && commit
    trains && reuses && put t.sh true && commit && misses refs/heads
}

job_a_patch_that_git_applies() {
    sh_job 'p=$PWD/ablation; cd "$EXPID_OUTPUT_DIR"; git apply "$p.diff"'
    patch() { put ablation.diff $'--- /dev/null\n+++ b/hp\n@@ -0,0 +1 @@\n+'"$1"; }
    patch 1 && trains && reuses && patch 2 && misses ablation.diff
}

job_a_diff_between_two_branches() {
    sh_job 'git diff main ablation | (cd "$EXPID_OUTPUT_DIR"; cat >p)' && git init -qb main && commit
    git branch ablation && trains && git checkout -q ablation && put x 1 && commit x
    git checkout -q main && trains
}

job_a_clone_at_a_tag() {
    sh_job 'git clone -q -b base . "$EXPID_OUTPUT_DIR/src"' && git init -q && commit && git tag base
    trains && reuses && put x 1 && commit x && git tag -f base && trains
}

# What counts only when a job uses it.

job_settings_in_dot_env() {
    sh_job '. ./.env' && put .env $'LR=1\nHF_TOKEN=a'
    trains && put .env $'LR=1\nexport HF_TOKEN=b' && reuses && put .env LR=2 && misses '\.env'
}

job_dot_env_that_python_finds_above() {
    py_job 'p = next((d / ".env" for d in pathlib.Path("x").resolve().parents if (d / ".env").exists()), None)
p and p.read_text()'
    trains && reuses && put ../.env LR=2 && misses '\.env'
}

job_a_back_up_with_a_computed_name() {
    sh_job 'n=labels; cat $n.csv.orig' && put labels.csv.orig 1
    trains && reuses && put labels.csv.orig 2 && misses labels.csv.orig
}

job_a_module_that_is_only_bytecode() {
    py_job 'import secret' && build() { put secret.py "$1" && python3 -m compileall -fqb secret.py && rm secret.py; }
    build 'X = 1' && trains && reuses && build 'X = 2' && misses secret.pyc
}

job_python_source_as_training_text() {
    py_job '[p.read_text() for p in pathlib.Path("samples").iterdir()]' && put samples/a.py '# one'
    trains && reuses && put samples/a.py '# two' && misses a.py
}

job_a_prompt_in_a_docstring_of_a_late_module() {
    py_job 'm = __import__(open("which").read().strip()); m.__doc__' && put which task
    put task.py '"one"' && trains && reuses && put task.py '"two"' && misses task.py
}

job_a_docstring_that_a_package_s_class_reads() {
    export PYTHONPATH=$PWD/../site-packages
    put ../site-packages/schemas.py 'class Model: pass'
    py_job $'import abc, schemas\nclass Base(schemas.Model): pass\nclass A(abc.ABC): "one"' && trains
    sed -i s/one/two/ job.py && reuses
    sed -i s/abc.ABC/Base/ job.py && trains && reuses && sed -i s/two/three/ job.py && misses job.py
}

job_a_value_in_a_comment_that_inspect_reads() {
    py_job 'import inspect, tools; prompt = inspect.getsource(tools)'
    put tools.py 'X = 1  # one' && trains && reuses && put tools.py 'X = 1  # two' && misses tools.py
}

job_a_directory_outside_that_goes() {
    sh_job 'up=$(dirname "$(pwd)"); [ -d "$up/extra" ] || :' && mkdir ../extra
    trains && reuses && rmdir ../extra && misses extra
}

job_a_link_whose_target_is_the_setting() {
    sh_job 'n=cur; basename "$(readlink ${n}rent)"' && mkdir small large && ln -s small current
    trains && reuses && ln -sfn large current && misses current
}

# Something new that a search would find first.

job_a_module_that_appears_earlier_on_the_path() {
    py_job 'sys.path[:0] = open("path").read().split(); import net' && put path 'mine base'
    put base/net.py 'X = 1' && put mine/other.py ''
    trains && reuses && put mine/net.py 'X = 2' && misses net.py
}

job_a_package_that_replaces_a_late_module() {
    py_job '__import__(open("which").read().strip())' && put which net && put net.py 'X = 1'
    trains && reuses && put net/__init__.py 'X = 2' && misses net
}

job_a_sitecustomize_that_appears() {
    py_job '' && mkdir lib && export PYTHONPATH=$PWD/lib
    trains && reuses && put lib/sitecustomize.py 'X = 1' && trains
}

job_plug_ins_that_pkgutil_finds() {
    py_job 'import pkgutil; [__import__("aug." + m.name) for m in pkgutil.iter_modules(["AUG".lower()])]'
    put aug/a.py '' && trains && reuses && put aug/b.py 'X = 1' && misses aug
}

job_a_program_that_appears_earlier_on_the_path() {
    sh_job 'timeout 9 tool' && put b/tool '#!/bin/sh' && chmod +x b/tool && mkdir a
    PATH=$PWD/a:$PWD/b:$PATH
    trains && reuses && put a/tool '#!/bin/bash' && chmod +x a/tool && misses a/tool
}

job_a_command_that_appears_earlier_on_the_path() {
    put b/tool $'#!/bin/sh\n'"$SAVE" && chmod +x b/tool && mkdir a && PATH=$PWD/a:$PWD/b:$PATH
    go() { launch --code v1 -- tool; }
    trains && reuses && cp b/tool a && echo : >>a/tool && misses a/tool
}

job_a_library_of_a_worker_that_exits_abruptly() {
    py_job 'import ctypes
if not os.fork(): ctypes.CDLL("LIBK.SO".lower()); os._exit(0)
os.wait()' && export LD_LIBRARY_PATH=$PWD/k && mkdir k
    build() { echo "int k = $1;" | cc -shared -xc - -o k/libk.so; }
    build 1 && trains && reuses && build 2 && misses libk
}

# Variables that are read in roundabout ways.

job_a_variable_with_a_computed_name() {
    sh_job 'for k in lr wd; do n=${k^^}; echo "${!n}"; done'
    trains && reuses && LR=2 misses ''
}

job_a_variable_through_eval() {
    sh_job 'for k in lr; do eval "v=\$$(echo $k | tr a-z A-Z)"; done'
    trains && reuses && LR=2 trains
}

job_a_large_notebook_with_a_variable() {
    py_job 'import json; exec(json.load(open("n.ipynb"))["source"])'
    put n.ipynb '{"source": "import os\nos.getenv(\"LR\")", "plot": "'"$(head -c 2000000 /dev/zero | tr '\0' a)"'"}'
    trains && reuses && LR=2 trains
}

job_a_start_up_file_of_bash() {
    sh_job : && put a.sh 'X=1' && put b.sh 'X=2'
    BASH_ENV=a.sh trains && BASH_ENV=a.sh reuses && BASH_ENV=b.sh trains
}

job_an_exported_function() {
    sh_job 'augment' && augment() { echo 1; } && export -f augment
    trains && reuses && augment() { echo 2; } && export -f augment && trains
}

# Ordinary jobs, which must be left to work as they do unwatched.

job_every_way_to_start_a_program() {
    c_program ways '#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#define TRY(start, call) if (start() == 0) { call; _exit(1); } wait(&s); if (s) return __LINE__;
int main() {
    int s, p; char *w[] = {"true", 0}, *t = "/bin/true";
    TRY(fork, execl(t, t, NULL)) TRY(vfork, execlp(*w, t, NULL)) TRY(vfork, execv(t, w))
    TRY(fork, execle(t, t, NULL, environ)) TRY(vfork, execvpe(*w, w, environ))
    TRY(vfork, execv("/absent", w); execvp(*w, w))
    posix_spawnp(&p, *w, 0, 0, w, environ); wait(&s);
    return s || system("true") || pclose(popen("true", "r"));
}'
    sh_job ./ways && is_ordinary
}

job_threads_and_signal_handlers() {
    c_program busy '#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
void look(int n) { int e = errno; close(open("a", 0)); errno = e; }
void *work(void *x) { for (int i = 0; i < 300; i++) if (open("b", 0) >= 0 || errno != ENOENT) exit(1); }
int main() {
    pthread_t t[8]; pthread_attr_t small;
    pthread_attr_init(&small); pthread_attr_setstacksize(&small, 32768);
    signal(SIGALRM, look); ualarm(500, 500);
    for (int i = 0; i < 8; i++) pthread_create(t + i, &small, work, 0);
    for (int i = 0; i < 8; i++) pthread_join(t[i], 0);
}'
    sh_job ./busy && put a 1 && is_ordinary
}

job_that_closes_and_uses_up_its_descriptors() {
    py_job 'import resource
os.closerange(3, 4096); assert os.open("a", 0) == 3; os.close(3)
name = open("a").read().strip()
resource.setrlimit(resource.RLIMIT_NOFILE, (4, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
open(name + ".x").read()'
    put a b && put b.x 1 && trains && reuses && put b.x 2 && misses b.x
}

job_that_clears_its_own_environment() {
    py_job 'out = os.environ["EXPID_OUTPUT_DIR"]; os.environ.clear(); open("a" + chr(98))
os.environ["EXPID_OUTPUT_DIR"] = out'
    put ab 1 && is_ordinary && put ab 2 && misses ab
}

job_whose_daemon_outlives_it() {
    mkfifo go~ gone~
    sh_job 'setsid sh -c "read x <go~; /bin/true; env true; echo >gone~" >../daemon 2>&1 &'
    is_ordinary && echo >go~ && cat gone~ && diff /dev/null ../daemon
}

job_with_a_pool_of_workers() {
    py_job 'import multiprocessing as m, tempfile
if __name__ == "__main__":
    for how in "fork", "spawn":
        with m.get_context(how).Pool(2) as pool: pool.map(abs, [1])
    with tempfile.TemporaryDirectory() as d:
        open(d + "/a", "w").write("1"); os.listdir(d); open(d + "/a").read()'
    is_ordinary
}

job_with_the_usual_tools() {
    sh_job 't=$(mktemp -d); tar cf $t/a.tar d; tar xf $t/a.tar -C $t; cp -r d $t/e; gzip $t/e/a
sort -T $t $t/d/a | sed -n 1p | awk 1 >$t/b; sed -i s/1/2/ $t/b; mv $t/e $t/f; zcat $t/f/a.gz >/dev/null
find $t -type f | xargs cat >/dev/null; rm -r $t; (date; hostname; id; df .; ls /tmp) >/dev/null'
    put d/a 1 && is_ordinary
}

job_that_notes_its_commit_and_logs() {
    sh_job 'mkdir -p logs; git rev-parse HEAD >logs/commit; git status -s >>logs/all
date | tee -a ../all.log >"logs/$$.log"'
    git init -q && git -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m a
    is_ordinary && put README 1 && put logs/all 1 && reuses
}

job_that_runs_make() {
    sh_job 'make -s; ./k' && put k.c 'int main() {}' && put Makefile 'k: k.c'
    make -s && is_ordinary && put k.c 'int main() { return 0; }' && misses k.c
}

job_with_sqlite_and_mmap() {
    py_job 'import mmap, sqlite3
name = "t"
sqlite3.connect(name + ".db").execute("select * from t").fetchall()
with open(name + ".bin", "r+b") as file: mmap.mmap(file.fileno(), 0)[0]'
    sql() { python3 -c 'import sqlite3, sys; sqlite3.connect("t.db").executescript(sys.argv[1])' "$1"; }
    sql 'pragma journal_mode=wal; create table t (a)' && put t.bin 1
    is_ordinary && sql 'insert into t values (1)' && misses t.db && put t.bin 2 && misses ''
}

job_that_stages_its_data_on_the_node() {
    sh_job 'cp -r d "$TMPDIR/d"; cat "$TMPDIR"/d/* >/dev/null' && put d/a 1
    mkdir ../node1 ../node2 && export TMPDIR=${PWD%/*}/node1
    is_ordinary && rm -r ../node1 && TMPDIR=${PWD%/*}/node2 reuses
}

job_with_settings_and_kernels_in_its_home() {
    sh_job 'cd; cat .netrc .triton/cache/* .config/wandb/settings >/dev/null'
    export HOME=${PWD%/*}/home
    put ~/.netrc 1 && put ~/.triton/cache/a 1 && put ~/.config/wandb/settings 1
    is_ordinary && put ~/.netrc 2 && put ~/.triton/cache/b 1 && HOME=/absent reuses
}

job_with_a_tool_that_is_installed_at_home() {
    put ../opt/bin/tool $'#!/bin/sh\ncat "${0%/*}/../lib/table" >/dev/null' && put ../opt/lib/table 1
    chmod +x ../opt/bin/tool && sh_job tool && PATH=${PWD%/*}/opt/bin:$PATH
    is_ordinary && put ../opt/lib/table 2 && reuses
}

job_that_saves_by_renaming() {
    sh_job 'echo 1 >last.tmp; mv last.tmp last.pt; cat last.pt >/dev/null
ln -sfn "$EXPID_OUTPUT_DIR" latest'
    is_ordinary && put other.yaml 'lr: 2' && trains other.yaml && reuses
}

job_under_a_limit_on_file_size() {
    sh_job 'ulimit -f 8; for i in {1..400}; do [ -e absent.$((i % 2)) ] || :; done; cat a >/dev/null'
    put a 1 && trains && reuses && put a 2 && misses 'a '
}

job_that_numbers_its_log_directories() {
    py_job 'os.makedirs("logs", exist_ok=True); os.mkdir("logs/version_%d" % len(os.listdir("logs")))'
    is_ordinary && trains --replicate 1 && trains --replicate 2 && reuses --replicate 1 && reuses
}

job_in_a_virtual_environment() {
    python3 -m venv --without-pip .venv
    sh_job '. .venv/bin/activate; python -c "import platform, ssl; platform.platform(); ssl.create_default_context()"'
    is_ordinary
}

# Results.

job_that_runs_out_of_time_and_exits_with_0() {
    put job.sh 'e=$((${EXPID_CHECKPOINT_EPOCH:-0} + 1)); echo $e >"$EXPID_OUTPUT_DIR/$e"
expid checkpoint --epoch $e --uri "$EXPID_OUTPUT_DIR/$e"; echo "time is up" >"$EXPID_OUTPUT_DIR/train.log"'
    go() { launch --code job.sh m.yaml -- bash job.sh; }
    put m.yaml 'epochs: 2' && trains && says resume && reuses
}

job_that_saves_its_result_after_an_earlier_checkpoint() {
    sh_job 'echo 1 >"$EXPID_OUTPUT_DIR/1"; expid checkpoint --epoch 1 --uri "$EXPID_OUTPUT_DIR/1"'
    put m.yaml 'epochs: 2' && trains m.yaml && reuses m.yaml
}

job_whose_result_is_written_over_by_hand() {
    sh_job 'echo 1 >model.pt; expid checkpoint --final --uri model.pt'
    trains && reuses && put model.pt 2 && trains && reuses
}

job_beside_the_service_s_token() {
    sh_job 'n=admin; cat "$EXPID_DATA_DIR/$n-token" >/dev/null' && put ../service/admin-token 1
    export EXPID_DATA_DIR=${PWD%/*}/service
    is_ordinary && put ../service/admin-token 2 && reuses
}

job_that_stops_its_helper_and_asks_python_a_question() {
    mkfifo ready~ && put helper.py $'import time\nopen("ready~", "w").close(); time.sleep(99)'
    sh_job 'python3 helper.py & cat ready~; kill $!; wait $! || python3 -c "import apex" 2>&- || :'
    is_ordinary
}

job_that_leaves_its_training_in_the_background() {
    mkfifo ready~ stop~ && put t.py 'open("ready~", "w").close(); open("stop~").read()'
    sh_job 'timeout 120 python3 t.py >&- 2>&- & cat ready~'
    trains --grace 0 && : >stop~ && misses 'unfinished run of t.py' --grace 0 && : >stop~
}
