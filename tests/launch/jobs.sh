#!/usr/bin/env bash
# Jobs as people write them, each launched several times. jobs.c runs every function whose name
# begins with job_, in an empty directory `project`, beside a directory `bin` that is on the path.
# The scripts inside are quoted so that the job expands them, and `go` is called by the helpers.
# shellcheck disable=SC2016,SC2164,SC2317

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
    sh_job 'n=w; [ -e $n.pt ] || echo 0 >$n.pt; cat $n.pt'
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
    LR=1 trains && LR=1 SLURM_JOB_ID=2 reuses && LR=2 misses job.pl
}

job_a_variable_of_a_compiled_program() {
    c_program train 'char *getenv(); int main() { return getenv("RATE") == (char *)1; }'
    sh_job './train'
    trains && OTHER=1 reuses && RATE=2 misses train
}

job_a_variable_of_a_config_group() {
    sh_job 'cat conf/*' && put conf/sgd.yaml 'lr: ${oc.env:LR,0.1}'
    trains && OTHER=1 reuses && LR=2 misses sgd.yaml
}

job_a_variable_that_a_package_reads_for_the_code() {
    py_job 'option = dict(envvar="LR")'
    trains && OTHER=1 reuses && LR=2 misses job.py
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

job_a_slow_pipe() {
    mkfifo ready~ && sh_job ': >ready~; cat'
    { cat ready~ && echo 1; } | trains
    { timeout 5 cat ready~ && echo 2; } | misses 'standard input'
}

job_standard_input_that_was_empty() {
    py_job 'sys.stdin.read()' && put ../in 1
    trains </dev/null && reuses </dev/null && misses 'standard input' <../in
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
    trains && reuses && put conf/new.yaml 2 && misses new.yaml
}

job_a_sweep_inside_the_code() {
    sh_job 'cat "$EXPID_CONFIG" base.yaml' && put base.yaml 1
    put a.yaml $'lr: 1\nepochs: 1' && put b.yaml $'lr: 2\nepochs: 1'
    go() { launch --code . --budget-free --resumable "$1" -- bash job.sh; }
    trains a.yaml && trains b.yaml && put c.yaml 'lr: 3' && reuses a.yaml
    put a.yaml $'lr: 1\nepochs: 2' && says resume a.yaml && reuses b.yaml
    put base.yaml 2 && misses base.yaml b.yaml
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
