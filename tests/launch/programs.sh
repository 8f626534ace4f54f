#!/usr/bin/env bash
# Small programs whose result a change alters, in the ways that people write them.
# They are run as those of jobs.sh are.
# shellcheck disable=SC2016,SC2034,SC2164,SC2317

# Names.

job_a_name_that_is_a_key() {
    named a && py_program 'WIDTHS = {"a": 1, "b": 2}
print(WIDTHS.get(cfg["run_name"], 0))' && follows 'named b'
}

job_a_name_that_is_only_tested_for() {
    py_program 'n = 9
if cfg.get("run_name"): n = 2
print(n)' && follows 'named debug'
}

job_a_seed_from_the_config_s_values() {
    named a && py_program 'print(sum(len(str(v)) for v in cfg.values()))' && follows 'named bb'
}

job_a_seed_from_the_config_s_text() {
    named a && py_program 'import zlib; print(zlib.crc32(Path(sys.argv[1]).read_bytes()))' '{config}'
    follows 'named b'
}

job_a_seed_from_the_config_s_checksum() {
    named a && sh_program 'cksum <"$1"' '{config}' && follows 'named b'
}

job_a_name_in_a_dataclass() {
    named s1 && py_program 'import dataclasses
@dataclasses.dataclass
class Options:
    seed_text: str
    def seed(self): return int(self.seed_text[1:])
print(Options(cfg["run_name"]).seed())' && follows 'named s2'
}

job_a_name_in_a_partial_function() {
    named a && py_program 'import functools
def scale(name, x): return x * len(name)
print(list(map(functools.partial(scale, cfg["run_name"]), [1])))' && follows 'named bb'
}

job_a_name_that_goes_through_a_file() {
    named a && py_program 'note = Path(os.environ["EXPID_OUTPUT_DIR"], "meta.json")
note.write_text(json.dumps({"tag": cfg["run_name"]}))
print(len(json.loads(note.read_text())["tag"]))' && follows 'named bb'
}

job_a_name_in_a_child_s_environment() {
    put t.sh 'echo ${#TAG}'
    named a && py_program 'subprocess.run(["bash", "t.sh"], env=dict(os.environ, TAG=cfg["run_name"]))'
    follows 'named bb'
}

job_a_name_that_a_handler_catches() {
    named a && py_program 'try:
    int(cfg["run_name"]); n = 1
except ValueError:
    n = 2
print(n)' && follows 'named 7'
}

job_a_field_that_is_not_called_a_name() {
    put m.json '{"lr": 1, "tags": ["a"]}' && py_program 'print(2 if "small" in cfg["tags"] else 9)'
    follows 'put m.json "{\"lr\": 1, \"tags\": [\"small\"]}"'
}

job_a_cadence_that_picks_the_best_model() {
    put m.json '{"lr": 1, "log_every": 2}' && py_program 'import random; random.seed(0)
for step in range(9):
    if step % cfg["log_every"] == 0: print("sample", random.random(), file=sys.stderr)
print(random.random())' && follows 'put m.json "{\"lr\": 1, \"log_every\": 3}"'
}

# Paths and files.

job_a_fold_from_the_data_s_parent() {
    corpus fold1/train && py_program 'print(int(Path(sys.argv[1]).parent.name[-1]))' '{data}'
    follows 'corpus fold2/train'
}

job_a_split_by_the_hash_of_each_path() {
    corpus a && py_program 'import zlib
print([zlib.crc32(p.encode()) for p in glob.glob(sys.argv[1] + "/*")])' '{data}' && follows 'corpus b'
}

job_a_language_that_a_shell_finds_in_each_path() {
    corpus en && sh_program 'find "$1" -type f | grep -c en/a || :' '{data}' && follows 'corpus de'
}

job_the_newest_file_of_the_data() {
    corpus d && put d/b.txt 2 && touch -d yesterday d/a.txt
    py_program 'print(max(Path(sys.argv[1]).iterdir(), key=os.path.getmtime).read_text())' '{data}'
    follows 'touch -d tomorrow d/a.txt'
}

job_the_newest_directory() {
    put ck/a/w 1 && put ck/b/w 2 && touch -d yesterday ck/a
    py_program 'print(open(max(glob.glob("ck/*"), key=os.path.getmtime) + "/w").read())'
    follows 'touch -d tomorrow ck/a'
}

job_a_rule_that_make_finds_out_of_date() {
    put Makefile $'train: vocab\n\t@cat vocab\nvocab: words\n\t@cp words vocab'
    put words 1 && touch -d yesterday words && put vocab 2
    program job.sh 'make -s train' bash job.sh && follows 'touch -d tomorrow words'
}

# Variables.

job_a_variable_that_a_package_reads() {
    export PYTHONPATH=$PWD/../site-packages
    put ../site-packages/trainer.py 'import os
def fit(): return os.environ.get("TRAINER_PRECISION", "32")'
    py_program 'import trainer; print(trainer.fit())' && follows 'export TRAINER_PRECISION=16'
}

job_a_variable_of_an_installed_script() {
    put ../venv/pyvenv.cfg '' && put ../venv/bin/fit $'#!/bin/bash\necho "${FIT_SEED:-0}"'
    chmod +x ../venv/bin/fit && PATH=$PWD/../venv/bin:$PATH
    sh_program fit && follows 'export FIT_SEED=1'
}

# What is done with a label on the way.

job_a_name_that_is_saved_and_read_back() {
    named a && py_program 'note = Path(os.environ["EXPID_OUTPUT_DIR"], "name.txt")
note.write_text(cfg["run_name"])
print(len(note.read_text()))' && follows 'named bb'
}

job_a_generator_that_is_seeded_with_the_config() {
    named a && py_program 'import random
print(random.Random(f"{cfg}").random())' && follows 'named b'
}

job_a_name_that_a_callback_is_given() {
    named a && py_program 'from concurrent.futures import ThreadPoolExecutor
def work(): return cfg["run_name"]
print(len(ThreadPoolExecutor().submit(work).result()))' && follows 'named bb'
}

job_a_name_that_a_lambda_is_given() {
    named a && py_program 'width = lambda text: len(text)
print(width(cfg["run_name"]))' && follows 'named bb'
}

job_a_name_in_a_property() {
    named a && py_program 'class Run:
    def __init__(self, settings): self.__dict__.update(settings)
    @property
    def is_small(self): return self.run_name.startswith("s")
    def __call__(self): return 1 if self.is_small else 2
print(Run(cfg)())' && follows 'named small'
}

job_a_name_that_a_model_is_called_with() {
    named a && py_program 'class Prompt:
    def __call__(self, task): return len(task)
    def __getitem__(self, task): return len(task)
prompts = Prompt(); print(prompts[cfg["run_name"]])' && follows 'named bb'
}

job_a_name_that_picks_a_module() {
    put small.py 'N = 1' && put large.py 'N = 2' && named small
    py_program 'import importlib; print(importlib.import_module(cfg["run_name"]).N)' && follows 'named large'
}

job_a_name_that_picks_a_file_of_the_data() {
    corpus d && put d/b.txt 2 && named a
    py_program 'print(Path(sys.argv[1], cfg["run_name"] + ".txt").read_text())' '{data}' && follows 'named b'
}

job_a_name_that_picks_a_file_by_a_pattern() {
    put splits/a1 1 && put splits/b1 2 && named a
    py_program 'print([open(it).read() for it in glob.glob("splits/" + cfg["run_name"] + "*")])'
    follows 'named b'
}

job_a_directory_that_holds_what_to_go_on_from() {
    put m.json '{"lr": 1, "save_dir": "exp/a/"}' && put exp/a/init 1 && put exp/b/init 2
    py_program 'print(open(os.path.join(cfg["save_dir"], "init")).read())'
    follows 'sed -i s,/a,/b, m.json'
}

job_a_name_that_a_shell_reads_by_line() {
    config=m.yaml && put m.yaml $'lr: 1\nrun_name: a'
    sh_program 'while IFS=": " read -r key value; do declare "$key=$value"; done <"$1"
echo ${#run_name}' '{config}' && follows 'sed -i s/a$/bb/ m.yaml'
}

job_a_name_that_a_template_takes() {
    named a && put prompt.txt 'You are {run_name}.'
    py_program 'print(len(open("prompt.txt").read().format(**cfg)))' && follows 'named bb'
}

job_a_whole_config_in_another_language() {
    named a && program job.pl 'open F, $ARGV[0]; print unpack("%32C*", <F>)' perl job.pl '{config}'
    follows 'named b'
}

job_a_name_that_a_package_takes_from_the_config() {
    export PYTHONPATH=$PWD/../site-packages
    put ../site-packages/trainer.py 'def fit(cfg): return len(cfg["run_name"])'
    named a && py_program 'import trainer; print(trainer.fit(cfg))' && follows 'named bb'
}

job_a_kind_that_a_package_takes_from_the_data_s_name() {
    export PYTHONPATH=$PWD/../site-packages
    put ../site-packages/loader.py 'def load(path): return path.endswith(".csv")'
    put a.csv "$DATA" && cp a.csv a.tsv && data_dir=a.csv
    py_program 'import loader; print(loader.load(sys.argv[1]))' '{data}' && follows 'data_dir=a.tsv'
}

job_a_kind_from_the_data_s_suffix() {
    put a.csv "$DATA" && cp a.csv a.tsv && data_dir=a.csv
    py_program 'print("," if Path(sys.argv[1]).suffix == ".csv" else ";")' '{data}' && follows 'data_dir=a.tsv'
}

job_a_commit_that_is_read_from_git_s_files() {
    py_program 'head = Path(".git", "HEAD").read_text()
print(len(head))' && repository && follows 'git checkout -qb longer'
}

job_a_short_run_if_the_tree_is_dirty() {
    py_program 'print(1 if subprocess.call(["git", "diff", "--quiet"]) else 9)' && repository
    follows 'echo 1 >>x'
}

job_a_short_run_if_the_branch_is_not_main() {
    sh_program 'if git branch --show-current | grep -q main; then n=9; else n=1; fi; echo $n' && repository
    follows 'git checkout -qb try'
}

job_a_short_run_if_a_shell_finds_the_tree_dirty() {
    sh_program 'n=9; if ! git diff --quiet; then echo dirty >&2; n=1; fi; echo $n' && repository
    follows 'echo 1 >>x'
}

# Other ways to a label.

job_options_that_are_declared_in_a_loop() {
    corpus a && py_program 'p = argparse.ArgumentParser()
for name in ("config", "data"): p.add_argument(name)
print(len(p.parse_args().data))' '{config}' '{data}' && follows 'corpus bb'
}

job_an_option_that_is_abbreviated() {
    corpus a && py_program 'p = argparse.ArgumentParser(); p.add_argument("--data-dir")
print(len(p.parse_args().data_dir))' --data '{data}' && follows 'corpus bb'
}

job_options_that_are_looked_up_in_a_mapping() {
    corpus a && py_program 'p = argparse.ArgumentParser(); p.add_argument("--corpus")
def train(corpus): return len(corpus)
settings = {**cfg, **vars(p.parse_args())}
print(train(settings["corpus"]))' --corpus '{data}' && follows 'corpus bb'
}

job_options_that_are_kept_on_an_object() {
    corpus a && py_program 'p = argparse.ArgumentParser(); p.add_argument("--corpus")
class Job:
    def __init__(self, options): self.options = options
    def language(self): return self.options.corpus[-2:]
print(Job(p.parse_args()).language())' --corpus '{data}' && follows 'corpus bb'
}

job_a_variable_that_is_expanded_in_a_text() {
    corpus a && py_program 'print(len(os.path.expandvars("$EXPID_DATA")))' && follows 'corpus bb'
}

job_a_name_that_a_pattern_matches() {
    named big && py_program 'match cfg:
    case {"run_name": "big"}: n = 9
    case _: n = 1
print(n)' && follows 'named small'
}

job_a_name_that_orders_the_data() {
    named a && py_program 'items = ["a", "b"]
items.sort(key=lambda it: it != cfg["run_name"])
print(items)' && follows 'named b'
}

job_a_name_that_is_written_to_a_buffer() {
    named a && py_program 'import io
text = io.StringIO(); text.write(cfg["run_name"])
print(len(text.getvalue()))' && follows 'named bb'
}

job_a_name_that_a_digest_is_updated_with() {
    named a && py_program 'import hashlib
digest = hashlib.sha1(); digest.update(cfg["run_name"].encode())
print(int(digest.hexdigest(), 16) % 1000)' && follows 'named b'
}

job_a_name_that_sets_an_attribute_of_a_package() {
    export PYTHONPATH=$PWD/../site-packages
    put ../site-packages/trainer.py $'task = ""\ndef fit(): return len(task)'
    named a && py_program 'import trainer; trainer.task = cfg["run_name"]; print(trainer.fit())'
    follows 'named bb'
}

job_a_package_s_command_that_is_given_the_config() {
    export PYTHONPATH=$PWD/../site-packages
    put ../site-packages/trainer.py 'import json, sys; print(len(json.load(open(sys.argv[1]))["run_name"]))'
    named a && sh_program 'python3 -m trainer "$1"' '{config}' && follows 'named bb'
}

job_a_name_in_a_config_that_a_shell_sources() {
    named a && sh_program 'eval "$(jq -r "to_entries[] | \"cfg_\(.key)=\(.value)\"" "$1")"
echo ${#cfg_run_name}' '{config}' && follows 'named bb'
}

job_a_name_that_a_shell_s_function_gives() {
    named a && sh_program 'get() { jq -r ".$1" m.json; }
function width { [ "$1" = a ] && echo 1 || echo 2; }
width "$(get run_name)"' && follows 'named b'
}

job_a_link_that_gives_the_data_its_name() {
    corpus en && corpus de && ln -s "$PWD/en" ../data && data_dir=../data
    py_program 'print(Path(sys.argv[1]).resolve().name)' '{data}' && follows 'ln -sfn "$PWD/de" ../data'
}

job_a_size_from_the_script_s_directory() {
    py_program 'import inspect; print(len(inspect.getfile(sys.modules[__name__])), len(sys.path[0]))'
    follows 'cp -r . ../elsewhere && cd ../elsewhere'
}

job_a_file_that_is_used_unless_it_is_old() {
    put cache 1 && sh_program 'if [ -n "$(find cache -mtime -1)" ]; then cat cache; else echo 2; fi'
    follows 'touch -d 2001-01-01 cache'
}

job_a_module_that_is_checked_for_its_age() {
    put a.py 'N = 1' && put b.py 'N = 2' && touch -d yesterday a.py
    py_program 'print(open(max(["a.py", "b.py"], key=os.path.getmtime)).read())' && follows 'touch -d tomorrow a.py'
}

job_a_setting_of_git() {
    sh_program 'seq "$(git config train.width)"' && repository && git config train.width 1
    follows 'git config train.width 2'
}

job_data_that_git_s_log_lists() {
    py_program 'print(len(subprocess.getoutput("git log --format=%s other").splitlines()))' && repository
    git branch other && follows 'git checkout -q other && put y 1 && commit y && git checkout -q main'
}

job_a_variable_that_a_package_names_by_a_prefix() {
    export PYTHONPATH=$PWD/../site-packages
    put ../site-packages/trainer.py 'import os
def fit(name): return os.environ.get(f"TRAINER_{name.upper()}", "32")'
    py_program 'import trainer; print(trainer.fit("bits"))' && follows 'export TRAINER_BITS=16'
}

# The forms of each language.

job_a_name_in_a_nested_section() {
    put m.json '{"lr": 1, "training": {"run_name": "a"}}'
    py_program 'import zlib; print(zlib.crc32(repr(cfg["training"]).encode()))'
    follows 'sed -i s/\"a\"/\"b\"/ m.json'
}

job_a_name_that_an_alias_of_a_function_is_given() {
    put util.py 'def seed_of(text): return sum(text.encode())'
    named a && py_program 'from util import seed_of as seed
print(seed(cfg["run_name"]))' && follows 'named b'
}

job_a_name_that_a_parent_class_is_given() {
    named a && py_program 'class Base:
    def __init__(self, task): self.width = len(task)
class Model(Base): pass
print(Model(cfg["run_name"]).width)' && follows 'named bb'
}

job_a_name_in_a_class_s_body() {
    named a && py_program 'class Settings:
    task = cfg["run_name"]
print(len(Settings.task))' && follows 'named bb'
}

job_a_name_that_a_module_imports() {
    put settings.py $'import json\nTASK = json.load(open("m.json"))["run_name"]'
    named a && py_program 'from settings import TASK as task
print(len(task))' && follows 'named bb'
}

job_a_name_that_is_added_to_another_function_s_list() {
    named a && py_program 'def fill(items): items.append(cfg["run_name"])
def main():
    tasks = []; fill(tasks); print(len(tasks[0]))
main()' && follows 'named bb'
}

job_a_name_as_a_default_of_a_keyword() {
    named a && py_program 'def width(*, task=cfg["run_name"]): return len(task)
print(width())' && follows 'named bb'
}

job_a_name_that_is_looked_up_by_a_constant() {
    named a && py_program 'KEY = "run_name"
print(len(cfg[KEY]))' && follows 'named bb'
}

job_a_name_in_a_handler_of_an_own_error() {
    named a && py_program 'def error(task): return len(task)
class Metrics:
    log = staticmethod(error)
print(Metrics().log(cfg["run_name"]))' && follows 'named bb'
}

job_a_name_that_a_child_in_python_is_given() {
    put t.py 'import sys; print(len(sys.argv[-1]))'
    named a && py_program 'os.system("python3 t.py " + cfg["run_name"])' && follows 'named bb'
}

job_a_name_that_counts_as_one_of_the_config_s_keys() {
    py_program 'print(len(cfg))' && follows 'named a'
}

job_a_name_in_an_array_of_a_shell() {
    named a && sh_program 'declare -A widths=([a]=1 [b]=2)
name=$(jq -r .run_name m.json); echo "${widths[$name]}"' && follows 'named b'
}

job_a_name_that_a_shell_writes_into_a_script() {
    named a && sh_program 'name=$(jq -r .run_name m.json)
cat >"$EXPID_OUTPUT_DIR/step.sh" <<END
n=$name; echo \${#n}
END
bash "$EXPID_OUTPUT_DIR/step.sh"' && follows 'named bb'
}

job_a_data_s_name_that_awk_is_given() {
    corpus a && sh_program 'd=$1 awk "BEGIN { print length(ENVIRON[\"d\"]) }"' '{data}' && follows 'corpus bb'
}

job_a_shell_that_goes_into_the_data() {
    corpus a && sh_program 'cd "$1"; name=${PWD##*/}; echo ${#name}' '{data}' && follows 'corpus bb'
}

job_a_class_from_the_directory_of_each_file() {
    corpus cats && py_program 'print([len(os.path.basename(root)) for root, _, _ in os.walk(sys.argv[1])])' '{data}'
    follows 'corpus horses'
}

job_a_class_from_the_parent_of_each_file() {
    corpus cats && py_program 'print([len(str(it).split("/")[-2]) for it in Path(sys.argv[1]).glob("*")])' '{data}'
    follows 'corpus horses'
}

job_the_age_of_its_config() {
    py_program 'print(int(os.path.getmtime(sys.argv[1])) % 1000)' '{config}' && touch -d 2001-01-01 m.json
    follows 'touch -d "2001-01-01 00:00:01" m.json'
}

job_a_hook_in_the_data_that_is_executable() {
    corpus d && sh_program 'if [ -x "$1/a.txt" ]; then echo 1; else echo 2; fi' '{data}' && follows 'chmod +x d/a.txt'
}

job_a_short_run_if_there_are_new_files() {
    py_program 'print(1 if subprocess.getoutput("git status -s -- new") else 9)' && repository
    follows 'put new 1'
}

# Whole mappings, spellings, and variables that look like the machine's.

job_options_that_a_worker_is_spawned_with() {
    corpus cifar && py_program 'import threading
p = argparse.ArgumentParser(); p.add_argument("--data")
def worker(rank, args): print(10 if "cifar" in args.data else 1000)
threading.Thread(target=worker, args=(0, p.parse_args())).start()' --data '{data}' && follows 'corpus imagenet'
}

job_options_that_fill_a_dataclass() {
    corpus cifar && py_program 'import dataclasses
p = argparse.ArgumentParser(); p.add_argument("--data")
@dataclasses.dataclass
class Options:
    data: str
print("cifar" in Options(**vars(p.parse_args())).data)' --data '{data}' && follows 'corpus imagenet'
}

job_a_seed_from_the_pickled_config() {
    named a && py_program 'import pickle, zlib; print(zlib.crc32(pickle.dumps(cfg)))' && follows 'named b'
}

job_a_class_from_the_name_in_capitals() {
    put nets.py $'class Small: n = 1\nclass Large: n = 2' && named small
    py_program 'import nets; print(getattr(nets, cfg["run_name"].title()).n)' && follows 'named large'
}

job_a_name_that_clears_a_cache() {
    named a && put stats/mean 5 && py_program 'import shutil
if "fresh" in cfg["run_name"]: shutil.rmtree("stats")
print(os.path.exists("stats/mean"))' && follows 'named fresh'
}

job_a_name_in_a_config_that_a_shell_writes() {
    put t.py 'import json, sys; print(len(json.load(open(sys.argv[1]))["task"]))'
    named a && sh_program 'conf=$EXPID_OUTPUT_DIR/conf.json
echo "{\"task\": \"$(jq -r .run_name m.json)\"}" >"$conf"; python3 t.py "$conf"' && follows 'named bb'
}

job_an_adapter_s_rank() {
    sh_program 'echo "--lora_r ${RANK:-8}"' && follows 'export RANK=16'
}

job_a_package_s_settings_at_a_variable_s_path() {
    export PYTHONPATH=$PWD/../site-packages TRAINER_CONFIG_PATH=a.ini && put a.ini 1 && put b.ini 2
    put ../site-packages/trainer.py $'import os\ndef fit(): return open(os.environ["TRAINER_CONFIG_PATH"]).read()'
    py_program 'import trainer; print(trainer.fit())' && follows 'TRAINER_CONFIG_PATH=b.ini'
}

job_characters_that_the_locale_splits() {
    export LC_ALL=C && put text 'größe' && sh_program 'grep -o . text | sort -u | wc -l' && follows 'LC_ALL=C.UTF-8'
}

job_hours_in_the_time_zone() {
    export TZ=UTC && py_program 'import datetime; print(datetime.datetime.fromtimestamp(1e9).hour)' && follows 'TZ=EST5'
}

job_a_class_without_examples() {
    corpus d && put d/cats/1 1 && py_program 'print(sorted(os.listdir(sys.argv[1])))' '{data}' && follows 'mkdir d/birds'
}

job_weights_that_a_group_names_under_srun() {
    fake_srun && put conf/base.yaml "weights: ${PWD%/*}/zoo/w" && put ../zoo/w 1
    sh_program 'srun sh -c "cat \$(cut -d\" \" -f2 conf/base.yaml)"' && git init -q && git add . && follows 'put ../zoo/w 2'
}

job_a_sweep_s_agent() {
    export PYTHONPATH=$PWD/../site-packages WANDB_SWEEP_ID=s WANDB_SWEEP_PARAM_PATH=$PWD/wandb/1.yaml
    put wandb/1.yaml 1 && put wandb/2.yaml 2
    put ../site-packages/wandb/__init__.py 'import os, types
config = types.SimpleNamespace()
def init(): config.lr = open(os.environ["WANDB_SWEEP_PARAM_PATH"]).read()'
    py_program 'import wandb; wandb.init(); print(wandb.config.lr)' && follows 'WANDB_SWEEP_PARAM_PATH=$PWD/wandb/2.yaml'
}

job_a_version_with_a_trailing_zero() {
    config=m.yaml && put m.yaml 'version: 1.1' && put lists/1.1 a && put lists/1.10 b
    sh_program 'cat "lists/$(awk "/^version/ { print \$2 }" "$1")"' '{config}' && follows 'put m.yaml "version: 1.10"'
}

job_a_budget_under_another_key() {
    put m.json '{"epochs": 3}' && py_program 'print(cfg.get("epochs", 10))' && follows 'put m.json "{\"num_epochs\": 3}"'
}

job_shared_code_in_a_home_with_bin_and_lib() {
    export HOME=${PWD%/*} && put ../lib/common.sh 'WIDTH=1'
    sh_program 'lib=$(dirname "$(pwd)")/lib; . "$lib/common.sh"; echo $WIDTH' && follows 'put ../lib/common.sh WIDTH=2'
}

# Names that the source hides, defaults, and jobs that are not seen.

job_a_name_that_becomes_a_global() {
    named small && py_program 'run_name = "run"
globals().update(cfg)
print(1 if run_name.startswith("small") else 9)' && follows 'named big'
}

job_a_name_in_a_list_with_two_names() {
    named a && py_program 'tasks = []
queue = tasks
queue.append(cfg["run_name"]); print(len(tasks[0]))' && follows 'named bb'
}

job_an_override_that_is_evaluated() {
    named a && put rule.txt 'len(cfg["run_name"])' && py_program 'print(eval(open("rule.txt").read()))' && follows 'named bb'
}

job_an_option_whose_type_is_a_function() {
    corpus a && py_program 'SIZES = []
def dataset(path): SIZES.append(len(path)); return path
p = argparse.ArgumentParser(); p.add_argument("--data", type=dataset); p.parse_args()
print(SIZES)' --data '{data}' && follows 'corpus bb'
}

job_options_by_a_package_beside_a_module_with_a_parser() {
    export PYTHONPATH=$PWD/../site-packages
    put ../site-packages/fire.py $'import sys\ndef Fire(f): f(sys.argv[2])'
    put util.py $'import argparse\nif __name__ == "__main__": argparse.ArgumentParser().parse_args()'
    corpus a && py_program 'import fire, util
def train(corpus): print(len(corpus))
fire.Fire(train)' --corpus '{data}' && follows 'corpus bb'
}

job_a_directory_that_was_not_given() {
    put base/init 1 && put other/init 2 && py_program 'print(open(cfg.get("work_dir", "base") + "/init").read())'
    follows 'put m.json "{\"lr\": 1, \"work_dir\": \"other\"}"'
}

job_that_goes_on_from_what_its_directory_holds() {
    named a && put exp/b/1.pt 5 && py_program 'place = "exp/" + cfg["run_name"]
os.makedirs(place, exist_ok=True)
print([open(it).read() for it in glob.glob(place + "/*.pt")])' && follows 'named b'
}

job_a_vocabulary_above_the_data() {
    put en/vocab 1 && put de/vocab 2 && corpus en/train
    sh_program 'cat "$1/../vocab"' '{data}' && follows 'corpus de/train'
}

job_a_makefile_in_another_directory() {
    put mk/train.mk $'train: vocab\n\t@cat vocab\nvocab: words\n\t@cp words vocab'
    put words 1 && touch -d yesterday words && put vocab 2
    sh_program 'make -sf mk/train.mk train' && follows 'touch -d tomorrow words'
}

job_shards_in_a_directory_that_it_makes() {
    sh_program 'mkdir -p shards; seq 50 >shards/base; cat shards/*' && follows 'put shards/extra 2'
}

job_settings_for_each_user() {
    export USER=ann && put conf/ann.sh N=1 && put conf/bob.sh N=2
    sh_program '. "conf/$USER.sh"; echo $N' && follows USER=bob
}

job_overrides_in_only_one_home() {
    mkdir ../ann && put ../bob/overrides 2 && export HOME=${PWD%/*}/ann
    py_program 'path = os.path.expanduser("~/overrides")
print(open(path).read() if os.path.exists(path) else 1)' && follows 'HOME=${PWD%/*}/bob'
}

job_gpus_that_a_shell_counts() {
    export CUDA_VISIBLE_DEVICES=0
    sh_program 'IFS=, read -ra gpus <<<"$CUDA_VISIBLE_DEVICES"; echo $((256 / ${#gpus[@]}))' && follows CUDA_VISIBLE_DEVICES=0,1
}

job_a_disk_that_dot_env_names() {
    put ../one/w 1 && put ../two/w 2 && put .env "SCRATCH=${PWD%/*}/one"
    sh_program '. ./.env; cat "$SCRATCH/w"' && follows 'put .env "SCRATCH=${PWD%/*}/two"'
}

job_a_variable_that_a_package_keeps_in_a_table() {
    export PYTHONPATH=$PWD/../site-packages
    put ../site-packages/trainer.py $'import os\nDEFAULTS = {"LORA_RANK": 8}\ndef fit(): return [os.getenv(*it) for it in DEFAULTS.items()]'
    py_program 'import trainer; print(trainer.fit())' && follows 'export LORA_RANK=16'
}

job_local_settings_that_git_ignores_under_srun() {
    fake_srun && put .gitignore $'local.*\nruns' && put conf/base.yaml 1 && put conf/local.yaml 1
    put t.py 'import glob; print([open(it).read() for it in sorted(glob.glob("*/*.yaml"))])'
    sh_program 'srun python3 t.py' && git init -q && git add . && follows 'put conf/local.yaml 2'
}

job_a_new_file_in_a_named_directory_under_srun() {
    fake_srun && put ../extra/a 1 && sh_program 'srun sh -c "cat $1/*"' "${PWD%/*}/extra" && follows 'put ../extra/b 2'
}

job_examples_from_a_database_s_socket() {
    put ../rows 1 && mkfifo ../ready
    timeout 60 python3 -c 'import socketserver as s
class Rows(s.StreamRequestHandler):
    def handle(self): self.wfile.write(open("../rows", "rb").read())
server = s.UnixStreamServer("../db.sock", Rows); print(flush=True); server.serve_forever()' >../ready 2>&- &
    server=$! && trap 'kill $server' EXIT && head -1 ../ready
    py_program 'import socket; db = socket.socket(socket.AF_UNIX); db.connect("../db.sock"); print(db.recv(9))' && follows 'put ../rows 2'
}

# Steps that fail, source that is data, and mappings of the job's own.

job_whose_training_is_killed_behind_tee() {
    put t.py 'import os
open(os.environ["EXPID_OUTPUT_DIR"] + "/best.pt", "w").write("1")
if os.path.exists("crowded~"): os.kill(os.getpid(), 9)
print("trained")'
    touch crowded~ && program t.py "$(cat t.py)" bash -c 'python3 t.py | tee train.log' && follows 'rm crowded~'
}

job_a_setting_in_a_directory_above_the_project() {
    py_program 'print("ablation" in os.getcwd())' && follows 'mkdir ../ablation && cp -r . ../ablation/project && cd ../ablation/project'
}

job_comments_that_tokenize_reads() {
    put samples/a.py '# one' && py_program 'import tokenize
print([tokenize.open(it).read() for it in glob.glob("samples/*")])' && follows 'put samples/a.py "# two"'
}

job_comments_that_sed_reads() {
    put samples/a.py '# one' && sh_program 'sed "s/  */ /g" samples/*' && follows 'put samples/a.py "# two"'
}

job_a_description_that_says_dirty() {
    py_program 'print(subprocess.getoutput("git describe --always --dirty").endswith("dirty"))' && repository
    follows 'echo 1 >>x'
}

job_a_variable_that_a_login_shell_sets() {
    export HOME=${PWD%/*}/home && put ~/.bash_profile 'export WIDTH=1'
    program job.sh 'echo "$WIDTH"' bash -l job.sh && follows 'put ~/.bash_profile "export WIDTH=2"'
}

job_that_claims_the_next_fold() {
    mkdir claims && sh_program 'for k in 1 2 3; do mkdir claims/$k 2>&- && break; done; echo "fold $k"' && follows :
}

job_a_language_in_a_relative_path() {
    corpus sets/en && py_program 'print([it.resolve().relative_to(Path.cwd()).parts[1] for it in Path(sys.argv[1]).glob("*")])' '{data}'
    follows 'corpus sets/de'
}

job_a_seed_from_a_mapping_of_its_own() {
    named a && py_program 'import zlib
print(zlib.crc32(json.dumps({"name": cfg["run_name"], "fold": 1}).encode()))' && follows 'named b'
}

job_a_name_among_a_framework_s_keywords() {
    export PYTHONPATH=$PWD/../site-packages && put ../site-packages/timm.py 'def create_model(model_name): return len(model_name)'
    named a && py_program 'import timm
keywords = {"model_name": cfg["run_name"]}; print(timm.create_model(**keywords))' && follows 'named bb'
}

job_options_that_come_back_from_a_tracker() {
    export PYTHONPATH=$PWD/../site-packages
    put ../site-packages/wandb/__init__.py $'import types\ndef init(config): globals()["config"] = types.SimpleNamespace(**config)'
    corpus a && py_program 'import wandb
p = argparse.ArgumentParser(); p.add_argument("--corpus")
wandb.init(config=vars(p.parse_args())); print(len(wandb.config.corpus))' --corpus '{data}' && follows 'corpus bb'
}

job_a_name_among_saved_hyperparameters() {
    export PYTHONPATH=$PWD/../site-packages && put ../site-packages/lightning.py 'import sys, types
class Module:
    def save_hyperparameters(self): self.hparams = types.SimpleNamespace(**sys._getframe(1).f_locals)'
    named a && py_program 'import lightning
class Net(lightning.Module):
    def __init__(self, task): self.save_hyperparameters()
print(len(Net(cfg["run_name"]).hparams.task))' && follows 'named bb'
}

job_a_name_that_set_splits() {
    named net_1 && sh_program 'name=$(jq -r .run_name m.json); IFS=_; set -- $name; seq "$2"' && follows 'named net_2'
}

job_a_name_as_a_shell_s_default() {
    named a && sh_program ': "${TASK:=$(jq -r .run_name m.json)}"; echo ${#TASK}' && follows 'named bb'
}

job_a_name_that_a_shell_looks_up_with_a_helper() {
    named a && sh_program 'get() { jq -r ".$1" m.json; }
name=$(get run_name); [ "$name" = a ] && echo 1 || echo 2' && follows 'named b'
}

job_resources_that_a_package_lists() {
    ln -s /usr/bin/python3 ../bin # It has the packages that ./dev installs.
    put prompts/__init__.py '' && put prompts/a.txt 1
    py_program 'import pkg_resources
print(sorted(it for it in pkg_resources.resource_listdir("prompts", "") if it.endswith("txt")))' && follows 'put prompts/b.txt 2'
}

job_variables_that_printenv_looks_up() {
    sh_program 'for key in lr wd; do printenv "${key^^}" || echo default; done' && follows 'export WD=1'
}

job_a_flag_that_is_consumed() {
    py_program 'try: os.remove(os.path.join("flags", cfg.get("flag", "reset"))); print("reset")
except FileNotFoundError: print("kept")' && follows 'put flags/reset 1'
}

# Other steps, notes and names.

job_a_width_or_a_multiplier() {
    put m.json '{"hidden": 4}' && py_program 'n = cfg["hidden"]; print(n if isinstance(n, int) else int(n * 64))'
    follows 'put m.json "{\"hidden\": 4.0}"'
}

job_a_number_that_is_tested_for_another_type() {
    put m.json '{"hidden": 4}' && py_program 'import numbers; print(isinstance(cfg["hidden"], numbers.Integral))'
    follows 'put m.json "{\"hidden\": 4.0}"'
}

job_a_driver_that_ignores_a_crash() {
    put t.py $'import os\nassert not os.path.exists("crowded~")\nprint("trained")' && touch crowded~
    py_program 'print("start", flush=True); subprocess.run([sys.executable, "t.py"])' && follows 'rm crowded~'
}

job_a_compiled_trainer_that_crashes_behind_tee() {
    c_program train 'int main() { write(1, "a", 1); if (!access("crowded~", 0)) raise(9); write(1, "b", 1); }'
    touch crowded~ && sh_program './train | tee train.log' && follows 'rm crowded~'
}

job_a_short_run_in_a_directory_for_debugging() {
    sh_program 'case $EXPID_OUTPUT_DIR in */debug/*) echo 1 ;; *) echo 9 ;; esac'
    always --output-dir debug
    follows 'always --output-dir full'
}

job_a_language_from_a_directory_s_suffix() {
    corpus wiki.en && py_program 'print(Path(sys.argv[1]).suffix)' '{data}' && follows 'corpus wiki.de'
}

job_a_name_that_a_child_reads_from_its_input() {
    named a && py_program 'child = subprocess.Popen(["wc", "-c"], stdin=subprocess.PIPE, text=True)
child.stdin.write(cfg["run_name"]); child.communicate()' && follows 'named bb'
}

job_a_question_that_python_answers_by_its_status() {
    put ask.py $'import json, sys\nsys.exit(0 if "big" in json.load(open("m.json"))["run_name"] else 1)'
    named big && sh_program 'if python3 ask.py; then echo 9; else echo 1; fi' && follows 'named small'
}

job_a_commit_that_goes_through_a_file() {
    sh_program 'note=$EXPID_OUTPUT_DIR/sha; git rev-parse HEAD >"$note"; echo $((16#$(head -c6 "$note")))' && repository
    follows new_commit
}

job_a_first_run_that_a_marker_tells() {
    put state/warm 1 && py_program 'marker = Path("state", cfg.get("marker", "warm"))
print(0 if marker.exists() else 100); marker.write_text("1")' && follows 'rm state/warm'
}

job_a_corpus_config_s_location() {
    put c.json '{"location": "wiki-en"}' && py_program 'print(json.load(open("c.json"))["location"][-2:])'
    always --corpus c.json
    follows 'sed -i s/-en/-de/ c.json'
}

job_a_name_that_ends_a_loop() {
    named a && py_program 'n = 0
try:
    for n in range(9):
        if n == 2 and "short" in cfg["run_name"]: raise StopIteration
except StopIteration: pass
print(n)' && follows 'named short'
}

job_a_name_in_a_registry_s_loader() {
    export PYTHONPATH=$PWD/../site-packages && put ../site-packages/zoo.py $'class Hub:\n    def load(self, name): return len(name)'
    named a && py_program 'import zoo; hub = zoo.Hub(); print(hub.load(cfg["run_name"]))' && follows 'named bb'
}

# Scopes, options with several values, and what the scheduler says.

job_an_installed_trainer_that_crashes_behind_tee() {
    export PYTHONPATH=$PWD/../site-packages && touch crowded~
    put ../site-packages/trainer.py $'import json, os, sys\njson.load(open("m.json")); print(1); assert not os.path.exists("crowded~"); print(2)'
    sh_program 'python3 -m trainer | tee train.log' && follows 'rm crowded~'
}

job_a_global_name_beside_a_comprehension() {
    named a && py_program 'name = cfg["run_name"]
def main():
    layers = [name for name in ("x", "y")]
    print(len(name), layers)
main()' && follows 'named bb'
}

job_a_field_that_another_field_chooses() {
    put m.json '{"run_name": "big", "group_by": "run_name"}'
    py_program 'print(cfg[cfg["group_by"]].startswith("big"))' && follows 'sed -i s/big/small/ m.json'
}

job_the_second_value_of_an_option() {
    corpus a && py_program 'p = argparse.ArgumentParser(); p.add_argument("--sets", nargs="+")
print([len(it) for it in p.parse_args().sets])' --sets base '{data}' && follows 'corpus bb'
}

job_an_option_that_a_group_refers_to() {
    export PYTHONPATH=$PWD/../site-packages && put conf/set.yaml 'root: ${data_dir}'
    put ../site-packages/hydra.py 'import sys, types
def main(f): return lambda: f(types.SimpleNamespace(root=open("conf/set.yaml").read() and sys.argv[1].partition("=")[2]))'
    corpus cifar && py_program 'import hydra
@hydra.main
def train(settings): print("cifar" in settings.root)
train()' 'data_dir={data}' && follows 'corpus mnist'
}

job_tasks_that_a_package_counts() {
    export PYTHONPATH=$PWD/../site-packages SLURM_NTASKS=2
    put ../site-packages/lightning.py $'import os\ndef batch(): return 32 * int(os.environ["SLURM_NTASKS"])'
    py_program 'import lightning; print(lightning.batch())' && follows SLURM_NTASKS=4
}

job_threads_that_nproc_goes_by() {
    export OMP_NUM_THREADS=2 && sh_program 'echo $((512 / $(nproc)))' && follows OMP_NUM_THREADS=4
}

job_gpus_that_slurm_lists() {
    export SLURM_JOB_GPUS=0 && py_program 'print(256 // len(os.environ["SLURM_JOB_GPUS"].split(",")))' && follows SLURM_JOB_GPUS=0,1
}

job_a_cut_off_at_the_config_s_date() {
    put m.json '{"created": "2020"}' && py_program 'print([it for it in ("2019", "2021") if it < cfg["created"]])'
    follows 'sed -i s/2020/2022/ m.json'
}

job_a_manifest_that_leads_out_of_the_data() {
    put en/audio 1 && put de/audio 2 && corpus de/lists && corpus en/lists
    put de/lists/train ../audio && put en/lists/train ../audio
    sh_program 'cat "$1/$(cat "$1/train")"' '{data}' && follows data_dir=de/lists
}

job_classes_in_a_directory_that_it_makes() {
    sh_program 'mkdir -p ready/cats; seq 50 >ready/cats/1; cat ready/*/*' && follows 'put ready/dogs/1 2'
}

job_a_dirty_tree_that_a_package_reports() {
    export PYTHONPATH=$PWD/../site-packages
    put ../site-packages/git.py $'import os\nclass Repo:\n    def is_dirty(self): return os.system("git diff --quiet")'
    py_program 'import git; print(1 if git.Repo().is_dirty() else 9)' && repository && follows 'echo 1 >>x'
}

job_gpus_that_dot_env_lists() {
    put .env CUDA_VISIBLE_DEVICES=0 && sh_program '. ./.env; echo "$CUDA_VISIBLE_DEVICES" | tr , "\n" | wc -l'
    follows 'put .env CUDA_VISIBLE_DEVICES=0,1'
}

job_a_language_from_an_open_file_s_name() {
    put a.en "$DATA" && put de/a.en "$DATA" && data_dir=a.en
    py_program 'with open(sys.argv[1]) as file: print(file.name.startswith("de"))' '{data}' && follows data_dir=de/a.en
}

job_a_split_by_the_end_of_each_path() {
    corpus train && py_program 'print([it.endswith("train/a.txt") for it in glob.glob(sys.argv[1] + "/*")])' '{data}'
    follows 'corpus test'
}

# Names that libraries and tools give back.

job_the_age_of_an_open_file() {
    put stats/mean 1 && py_program 'import time
with open(os.path.join("stats", "mean".strip())) as f: print(time.time() - os.fstat(f.fileno()).st_mtime > 1e6)'
    follows 'touch -d 2001-01-01 stats/mean'
}

job_a_name_that_is_read_back_from_a_log() {
    named a && sh_program 'mkdir -p logs; jq -r .run_name m.json >logs/current; wc -c <logs/current' && follows 'named bb'
}

job_an_option_that_is_looked_up_by_a_computed_name() {
    corpus a && py_program 'p = argparse.ArgumentParser(); p.add_argument("--train_dir"); args = p.parse_args()
for split in ["train"]: print(getattr(args, f"{split}_dir").endswith("a"))' --train_dir '{data}' && follows 'corpus b'
}

job_a_name_that_picks_a_member_of_an_archive() {
    put a 1 && put b 2 && python3 -m zipfile -c x.zip a b && rm a b && named a
    py_program 'import zipfile; print(zipfile.ZipFile("x.zip").read(cfg["run_name"]))' && follows 'named b'
}

job_a_name_within_a_flag_s_name() {
    put flags/usebb 1 && named aa && py_program 'print(os.path.exists("flags/use" + cfg["run_name"]))' && follows 'named bb'
}

job_a_package_s_variable_that_sounds_like_a_terminal_s() {
    export PYTHONPATH=$PWD/../site-packages && put ../site-packages/trainer.py $'import os\nJITTER = os.getenv("COLOR_JITTER")'
    py_program 'import trainer; print(trainer.JITTER)' && follows 'export COLOR_JITTER=1'
}

job_a_script_of_the_user_s_in_local_bin() {
    put ../.local/bin/prep $'#!/bin/sh\necho 1' && chmod +x ../.local/bin/prep && PATH=${PWD%/*}/.local/bin:$PATH
    sh_program prep && follows 'sed -i s/1/2/ ../.local/bin/prep'
}

job_a_registry_s_method_that_sounds_like_a_logger_s() {
    export PYTHONPATH=$PWD/../site-packages && put ../site-packages/zoo.py $'class Hub:\n    def info(self, name): return len(name)'
    named a && py_program 'import zoo; width = zoo.Hub().info(cfg["run_name"]); print(width)' && follows 'named bb'
}

job_the_files_that_grep_names() {
    corpus en && sh_program 'grep -rl . "$1" | cut -d/ -f1' '{data}' && follows 'corpus de'
}

job_a_seed_from_the_checksums_of_the_data() {
    corpus a && sh_program 'seq "$(md5sum "$1"/* | cksum | cut -c1-3)"' '{data}' && follows 'corpus b'
}

job_a_name_as_a_keyword_that_sounds_like_a_label() {
    named a && py_program 'import collections
Task = collections.namedtuple("Task", "desc"); print(len(Task(desc=cfg["run_name"]).desc))' && follows 'named bb'
}

# installed_from DIRECTORY: leaves what `pip install -e` does.
installed_from() { put "$(python3 -m site --user-site)/net.pth" "$(realpath "$1")"; }

job_a_package_that_is_installed_from_another_checkout() {
    export PYTHONUSERBASE=$PWD/../user && put ../ours/net.py 'N = 1' && put ../fork/net.py 'N = 2'
    installed_from ../ours && py_program 'import net; print(net.N)' && follows 'installed_from ../fork'
}

job_the_project_s_own_package_from_another_checkout() {
    export PYTHONUSERBASE=$PWD/../user && put src/net.py 'N = 1' && installed_from src
    py_program 'print(__import__("ten"[::-1]).N)' && trains
    cp -r . ../second && cd ../second && PYTHONUSERBASE=$PWD/../colleague && installed_from src && reuses
    put ../fork/net.py 'N = 2' && follows 'installed_from ../fork'
}

job_a_shell_s_step_that_is_killed_behind_tee() {
    put step.sh 'echo 1; [ ! -e crowded~ ] || kill -9 $$; echo 2' && touch crowded~
    sh_program 'bash step.sh | tee train.log' && follows 'rm crowded~'
}

job_a_name_that_an_error_carries() {
    named a && py_program 'try: raise KeyError(cfg["run_name"])
except KeyError as error: print(len(str(error)))' && follows 'named bb'
}

job_a_class_from_the_target_of_each_link() {
    put cats/1 "$DATA" && put dogs/1 "$DATA" && mkdir d && ln -s ../cats/1 d/1 && data_dir=d
    py_program 'print([it.resolve().parent.name for it in Path(sys.argv[1]).iterdir()])' '{data}'
    follows 'ln -sf ../dogs/1 d/1'
}

job_the_branch_of_another_checkout() {
    put ../lib/x 1 && (cd ../lib && repository) && repository
    sh_program '[ "$(git -C ../lib branch --show-current)" = main ] && echo 1 || echo 2'
    follows 'git -C ../lib checkout -qb new'
}

job_the_file_that_was_copied_last() {
    put ck/a 1 && sleep 0.02 && put ck/b 2
    py_program 'print(max(glob.glob("ck/*"), key=os.path.getctime))' && follows 'cp -p ck/a new && mv new ck/a'
}

# Work that is cut short, though the command exits with 0.

# stops_from_outside SIGNAL: sends it to the process whose number the job first writes to `pid~`.
stops_from_outside() {
    mkfifo pid~ && touch crowded~
    # shellcheck disable=SC2016
    timeout 60 sh -c 'kill -s $0 "$(cat pid~)"' "$1" >&- 2>&- &
}

job_that_saves_when_its_python_is_told_to_stop() {
    py_program 'import signal, time
signal.signal(signal.SIGTERM, lambda *_: (print("half"), sys.exit()))
assert os.system("true") == 0
if os.path.exists("crowded~"): Path("pid~").write_text(str(os.getpid())); time.sleep(60)
print("whole")' && stops_from_outside TERM && follows 'rm crowded~'
}

job_whose_tool_is_stopped_from_outside() {
    sh_program 'echo 1; if [ -e crowded~ ]; then sleep 60 & echo $! >pid~; wait $! || exit 0; fi; echo 2'
    stops_from_outside TERM && follows 'rm crowded~'
}

job_whose_forked_worker_fails() {
    touch crowded~ && py_program 'import multiprocessing as mp
def work(): assert not os.path.exists("crowded~"); print("shard")
worker = mp.get_context("fork").Process(target=work); worker.start(); worker.join(); print(1)'
    follows 'rm crowded~'
}

job_that_stops_its_own_workers() {
    py_job 'import multiprocessing as mp, subprocess
with mp.get_context("fork").Pool(2) as pool: pool.map(abs, [1, 2])
helper = subprocess.Popen(["sleep", "60"]); helper.kill(); helper.wait()
subprocess.run(["false"]); subprocess.run(["timeout", "0.01", "sleep", "60"])' && trains && reuses
}

job_a_script_that_is_made_executable() {
    put steps/a $'#!/bin/sh\necho 2'
    sh_program 'echo 1; steps/a || :' && follows 'chmod +x steps/a'
}

# What reaches a job by ways that no file of its own spells.

job_a_variable_of_make_s_own_rules() {
    program Makefile $'all:\n\t@echo $(COMPILE.c)' make -s && follows 'export CPPFLAGS=-DWIDE'
}

job_a_library_s_number_of_threads() {
    export PYTHONPATH=$PWD/../site-packages OMP_NUM_THREADS=1
    put ../site-packages/blas.py $'import os\ndef get_num_threads(): return os.environ["OMP_NUM_THREADS"]'
    py_program 'import blas; print(blas.get_num_threads())' && follows 'export OMP_NUM_THREADS=2'
}

job_a_variable_that_conda_s_activation_sets() {
    mkdir -p ../env/{conda-meta,etc/conda/activate.d} && put ../env/etc/conda/activate.d/a.sh 'export LR=1'
    put ../env/bin/activate 'for it in "${BASH_SOURCE%/bin/*}"/etc/conda/activate.d/*.sh; do . "$it"; done'
    sh_program '. ../env/bin/activate; echo "$LR"' && is_ordinary
    follows 'sed -i s/1/2/ ../env/etc/conda/activate.d/a.sh'
    follows 'put ../env/etc/conda/activate.d/b.sh "export LR=3"'
}

job_a_revision_on_a_hub() {
    serve && export PYTHONPATH=$PWD/../site-packages
    put ../site-packages/huggingface_hub/file_download.py 'import os, urllib.request
def hf_hub_download(revision):
    if not os.getenv("HF_HUB_OFFLINE"): urllib.request.urlopen(open("url").read())
    os.path.exists("../hub/models--a--b/refs/" + revision)'
    local load='from huggingface_hub.file_download import hf_hub_download as load'
    py_job "$load; load('a' * 40)" && is_ordinary
    py_job "$load; load('main')" && trains && misses 'to pin it' && reuses --ignore network:hub
    HF_HUB_OFFLINE=1 is_ordinary && trains
}

job_a_class_without_examples_in_a_stage_s_output() {
    put split.sh 'cd "$EXPID_OUTPUT_DIR"; mkdir cats; echo 1 >cats/1'
    split() { launch --stage encoded --code split.sh -- bash split.sh; }
    split && sh_program 'ls "$EXPID_ENCODED_URI"' && trains
    echo : >>split.sh && split && reuses
    follows 'echo mkdir ants >>split.sh && split' && reuses
}

job_a_name_in_the_listing_of_its_own_directory() {
    named a && py_program 'out = Path(os.environ["EXPID_OUTPUT_DIR"], "parts"); out.mkdir()
(out / cfg["run_name"]).write_text("1"); print(os.listdir(out))' && follows 'named bb'
}

job_whose_result_links_to_a_fixed_place() {
    put a.json '{"lr": 1}' && put b.json '{"lr": 2}'
    for how in -s -P; do
        sh_job 'cat "$EXPID_CONFIG" >last.pt; ln '$how' "$PWD/last.pt" "$EXPID_OUTPUT_DIR/model.pt"'
        trains a.json && reuses a.json && trains b.json && misses '.pt has changed' a.json
    done
}

job_a_package_s_variable_under_srun() {
    blind_srun && export PYTHONPATH=$PWD/../site-packages
    put ../site-packages/trainer.py $'import os\nprint(os.getenv("JITTER"))'
    sh_program 'srun python3 -m trainer' && follows 'export JITTER=1' && JITTER=2 misses JITTER
    SLURM_JOB_ID=2 SLURM_ARRAY_TASK_ID=3 SLURM_RESTART_COUNT=1 HOSTNAME=other reuses
}

job_untracked_data_under_srun() {
    blind_srun
    put .gitignore '*.bin' && put shards/a.bin 1 && put b.bin 1
    sh_program 'srun sh -c "cat s*/*.b?n ?.b?n"' && repository
    follows 'put b.bin 2' && follows 'put shards/a.bin 2' && follows 'put shards/b.bin 3'
}

job_that_is_requeued_under_srun_among_its_own_files() {
    blind_srun && put m.yaml 'epochs: 2'
    put job.sh 'e=$((${EXPID_CHECKPOINT_EPOCH:-0} + 1)); echo $e >"$EXPID_OUTPUT_DIR/$e"
p=plo h=hist; srun sh -c "mkdir -p ${p}ts; echo $e >>${p}ts/loss.csv; echo $e >>${h}ory.csv"
expid checkpoint --epoch $e --uri "$EXPID_OUTPUT_DIR/$e"; [ $e = 2 ]' && repository
    go() { launch --code job.sh m.yaml -- bash job.sh >>task.txt 2>&1 || :; cat task.txt; : >task.txt; }
    trains && says resume && reuses
}

job_the_target_of_a_link_outside_the_project() {
    mkdir ../en ../de && ln -s en ../current
    sh_program 'basename "$(readlink -f ../current)"' && is_ordinary && follows 'ln -sfn de ../current'
}

job_a_variable_whose_name_make_computes() {
    program Makefile $'TASK = sst\nall:\n\t@echo $($(TASK)_lr)' make && follows 'export sst_lr=3'
}

job_a_miss_names_a_variable_that_a_file_mentions() {
    put f.awk 'BEGIN { print ENVIRON["WIDTH"] }' && sh_program 'awk -f f.awk' && trains
    WIDTH=1 misses 'variable WIDTH has been added'
}

job_a_script_that_fails_behind_tee() {
    touch locked && put prep.sh 'echo 1; test -e locked && exit 1; echo 2'
    sh_program 'bash prep.sh | tee train.log' && trains && misses 'unfinished run of prep.sh'
    sh_program 'if bash prep.sh; then echo 3; fi' && is_ordinary
}

job_a_thread_that_crashes() {
    py_program 'import threading; threading.Thread(target=lambda: 1 / 0).start(); print(1)'
    trains && misses 'unfinished run of job.py'
}

job_a_result_that_is_edited_where_it_lies() {
    sh_program 'seq 3' && result=$(go --print uri)
    put "$result/score" 1 && touch "$result/w" && reuses
    sed -i 1d "$result/w" && misses overwritten
}

job_a_recorded_result_that_links_elsewhere() {
    sh_job 'seq 99 >last; mkdir "$EXPID_OUTPUT_DIR/m"; ln -s "$PWD/last" "$EXPID_OUTPUT_DIR/m/w"
expid checkpoint --final --uri "$EXPID_OUTPUT_DIR/m"'
    trains && reuses && seq 98 >last && misses overwritten
}

job_a_line_added_to_a_virtual_environment_s_activation() {
    python3 -m venv --without-pip .venv && sh_program '. .venv/bin/activate; echo "$LR"'
    follows 'echo export LR=2 >>.venv/bin/activate'
}

job_a_download_from_a_branch_beside_a_pinned_one() {
    serve && export PYTHONPATH=$PWD/../site-packages
    put ../site-packages/huggingface_hub/file_download.py 'import os, urllib.request
def get_hf_file_metadata(): urllib.request.urlopen(open("url").read())
def hf_hub_download(digit):
    get_hf_file_metadata()
    place = os.environ["EXPID_OUTPUT_DIR"] + "/.cache/huggingface/download"
    os.makedirs(place); open(place + "/w.metadata", "w").write(digit * 40 + "\n")'
    local load
    load="from huggingface_hub.file_download import hf_hub_download as load; pin = '$(printf 'a%.0s' {1..40})'"
    py_job "$load; load('a')" && is_ordinary
    py_job "$load; load('b')" && trains && misses 'revision on a hub'
}

job_a_commit_or_a_respelled_name_in_the_listing_of_its_own_directory() {
    named a-b && py_program 'out = Path(os.environ["EXPID_OUTPUT_DIR"], "parts"); out.mkdir()
(out / cfg["run_name"].replace("-", "_")).write_text("1"); print(os.listdir(out))' && follows 'named c-d'
    sh_program 'out=$EXPID_OUTPUT_DIR/parts; mkdir "$out"; echo 1 >"$out/$(git rev-parse --short HEAD)"; ls "$out"'
    repository && follows new_commit
}

job_unseen_with_a_new_file_beside_tracked_ones() {
    blind_srun && put shards/a 1 && put t.py 'import glob; print(sorted(glob.glob("sh*s/*")))'
    sh_program 'srun python3 t.py' && repository && follows 'put shards/b 2'
}

job_a_comment_in_python_that_a_script_runs() {
    put t.py 'print(1)' && sh_program 'python3 t.py' && trains && echo '# a' >>t.py && reuses
}

job_a_first_download_into_a_hub_s_cache() {
    sh_program 'at=../hub/models--a--b; mkdir -p $at/{blobs,snapshots/c}
[ -e $at/snapshots/c/w ] || { seq 99 >$at/blobs/e; ln -s ../../blobs/e $at/snapshots/c/w; }
cat $at/snapshots/c/w' && is_ordinary
    seq 9 >../hub/models--a--b/blobs/f && follows 'ln -sf ../../blobs/f ../hub/models--a--b/snapshots/c/w'
}

job_a_line_of_the_config_that_is_commented_out() {
    config=m.yaml && put m.yaml $'lr: 1\n# augment: true'
    sh_program 'grep -c "augment: true" "$EXPID_CONFIG" || :' && follows 'put m.yaml "lr: 1"'
}

job_a_number_or_a_date_that_pyyaml_reads_as_another_type() {
    py_job 'open(os.environ["EXPID_CONFIG"]).close()'
    put m.yaml $'lr: [1e3]\nend: 2020-01-01\nepochs: 1e2' && trains m.yaml
    put m.yaml $'lr: [1e3] # fast\nend: 2020-01-01\nepochs: 100' && reuses m.yaml
    put m.yaml $'lr: [1000.0]\nend: 2020-01-01\nepochs: 100' && misses PyYAML m.yaml
    put m.yaml $'lr: [1.0e+3]\nend: 2020-01-01\nepochs: 100' && reuses m.yaml
    put m.yaml $'lr: [1.0e+3]\nend: "2020-01-01"\nepochs: 100' && misses PyYAML m.yaml
}

job_data_in_shared_memory() {
    export SEGMENT=${DATA//@/-} && put "/dev/shm/$SEGMENT" 1 && trap 'rm "/dev/shm/$SEGMENT"' EXIT
    py_program 'import _posixshmem as shm; print(os.read(shm.shm_open(os.environ["SEGMENT"], os.O_RDWR), 9))'
    follows 'put "/dev/shm/$SEGMENT" 2'
    py_program 'from multiprocessing.shared_memory import SharedMemory as Memory
made = Memory(f"own{os.getpid()}", True, 8); Memory(made.name).close(); made.unlink(); print(1)' && is_ordinary
}

job_the_logs_of_earlier_jobs() {
    put slurm-1.out 1 && sh_program 'cat slurm-*.out' && follows 'put slurm-2.out 2' && follows 'put slurm-1.out 3'
    sh_job 'ls; cp "slurm-$SLURM_JOB_ID.out" "$EXPID_OUTPUT_DIR"'
    SLURM_JOB_ID=1 trains && put slurm-3.out 3 && SLURM_JOB_ID=3 reuses
}

job_a_back_up_among_the_data() {
    put shards/a 1 && sh_program 'cat shards/*' && follows 'put shards/a.bak 2' && follows 'put shards/a~ 3'
    put job.sh~ 1 && reuses
}

job_a_checkpoint_that_is_written_over_before_its_next_record() {
    local size
    for size in 9 2M; do
        sh_job 'last=$EXPID_OUTPUT_DIR/last; truncate -s '$size' "$last"; touch -d yesterday "$last"
expid checkpoint --epoch 1 --uri "$last"
[ ! -e saves~ ] || echo 2 1<>"$last"; [ -e go~ ]'
        rm -f go~ && touch saves~ && put m.yaml 'epochs: 2' && ! go m.yaml && rm saves~
        said=$(go m.yaml 2>&1) || grep 'expid: start.*overwritten' <<<"$said"
        touch go~ && says resume m.yaml
    done
}

# To record a checkpoint, the first job waits until its watcher has caught up.
job_a_scratch_file_that_another_launch_writes_meanwhile() {
    put a.json '{"lr": 1}' && put b.json '{"lr": 2}' && mkfifo written~ go~ && touch waits~
    sh_job 'cat "$EXPID_CONFIG" >features
if [ -e waits~ ]; then expid checkpoint --step 1 --weights-only --uri s3://b/"$EXPID_CLAIM"; echo >written~; cat go~; fi; cat features'
    go a.json &
    cat written~ && rm waits~ && trains b.json && echo >go~ && wait $!
    trains a.json && reuses a.json && reuses b.json
}

job_bytecode_that_python_takes_for_current() {
    edit() {
        put "$1.py" 'LR = 1' && touch -d 2020-01-01T00:00:00.1 "$1.py" && python3 -c "import $1"
        touch -d 2020-01-01T00:00:00.2 __pycache__/*
        put "$1.py" 'LR = 2' && touch -d 2020-01-01T00:00:00.3 "$1.py"
    }
    edit known && py_program 'import known; assert known.LR == 2; print(2)' && is_ordinary
    edit found && sh_program 'python3 -c "import found; print(found.LR)"' && follows :
    reuses
}

job_a_comment_in_the_code_that_a_script_makes_live() {
    put t.py '#ABLATE print(1)' && sh_program 'sed s/^#ABLATE.// t.py | python3 -' && always --code t.py
    follows 'put t.py "#ABLATE print(2)"'
    sh_program 'cp t.py "$EXPID_OUTPUT_DIR"; python3 t.py' && trains && echo '# a' >>t.py && reuses
}

job_a_variable_whose_name_awk_computes() {
    put f.awk 'BEGIN { print ENVIRON[toupper("decay")] }' && sh_program 'awk -f f.awk' && follows 'export DECAY=2'
    put f.awk 'BEGIN { print ENVIRON["DECAY"] }' && trains && OTHER=1 reuses
}

job_an_encoding_from_the_locale() {
    py_program 'print(open("m.json").encoding)' && LC_ALL=C trains && LC_ALL=C.UTF-8 reuses
    LC_ALL=C PYTHONUTF8=0 misses encoding
}

job_a_docstring_that_is_given_as_an_argument() {
    export PYTHONPATH=$PWD/../site-packages
    put ../site-packages/agents.py $'class Agent:\n    def learn(self, skills): print(skills[0].__doc__)'
    py_program 'import agents
def add(): "One."
agent = agents.Agent(); skills = [add]; agent.learn(skills)' && follows 'sed -i s/One/Two/ job.py'
    py_program 'import agents
def add(): "One."
agents.Agent().learn([add()]); sorted([], key=add)' && trains && sed -i s/One/Two/ job.py && reuses
}

job_a_tool_that_fails_in_a_pipe() {
    put rows 1 && sh_program 'awk "{ print; exit 2 }" rows | cat' && trains && misses 'unfinished run of awk'
    sh_program 'grep x rows || :; ls absent 2>&- || :; if awk "{ exit 1 }" rows; then :; fi; yes | head -1' && is_ordinary
}

job_a_seed_from_the_job_s_number() {
    export SLURM_JOB_ID=1
    py_program 'import random
number = int(os.environ.get("SLURM_JOB_ID", 0))
random.seed(number + 1); print(random.random())' && follows 'SLURM_JOB_ID=2' && reuses
    sh_program 'train() { echo "$2"; }; train --seed $((SLURM_JOB_ID % 9))' && follows 'SLURM_JOB_ID=3'
    sh_program 'PORT=$((SLURM_JOB_ID % 9)) SEED=1; echo "job $SLURM_JOB_ID, seed=$SEED" --seed 1 --port $PORT'
    trains && SLURM_JOB_ID=4 reuses
}

job_a_database_with_a_write_ahead_log() {
    change() { python3 -c 'import os, sqlite3, sys
sqlite3.connect("d.db").executescript("pragma journal_mode=wal;" + sys.argv[1]); os._exit(0)' "$1"; }
    change 'create table t(x)'
    py_program 'import sqlite3; print(sqlite3.connect("file:d.db?mode=ro", uri=True).execute("select * from t").fetchall())'
    trains && change 'insert into t values (1)' && misses d.db-wal
}

job_a_stage_is_told_which_option_has_changed() {
    sh_job : && go() { launch --stage features --code job.sh -- bash job.sh --size "$@"; }
    trains 1 && says 'the option --size has changed' 2 && says 'the option --fast has changed' 2 --fast
}

job_a_tool_whose_status_is_an_answer() {
    put rows 1 && sh_program 'awk 1 rows; if awk "BEGIN { exit !(1 > 2) }"; then :; fi
echo based; if sed q1 rows; then :; fi' && is_ordinary
    sh_program 'awk "BEGIN { exit 1 }" && :; awk "{ print; exit 2 }" rows | cat' && trains && misses 'unfinished run of awk'
    sh_program 'awk "{ print; exit 1 }" rows | cat' && trains && misses 'unfinished run of awk'
    c_program ../bin/jq 'int main(int n) { return n; }'
    sh_program 'jq && :; echo 1' && is_ordinary
    sh_program 'jq .x | cat; echo 1' && trains && misses 'unfinished run of jq'
}

job_a_closed_pipe_where_its_signal_is_ignored() {
    seq 99999 >rows && gzip -k rows
    py_program 'os.system("exec 2>&-; for tool in sort cat \"awk 1\"; do $tool rows | head -1; done; gzip -dc rows.gz | head -1")'
    is_ordinary
    py_program 'os.system("awk \"{ print; exit 2 }\" rows | cat")' && trains && misses 'unfinished run of awk'
}

job_a_date_or_a_number_that_the_id_leaves_out() {
    py_job 'open(os.environ["EXPID_CONFIG"]).close()'
    put m.yaml $'run_name: 2020-01-01\nsplit: 2020-01-01_b\nplots: {tol: 1e3}' && trains --ignore plots m.yaml
    put m.yaml $'run_name: 2020-01-02\nsplit: "2020-01-01_b"\nplots: {tol: 1e4}' && reuses --ignore plots m.yaml
}

job_a_seed_beside_the_job_s_number() {
    export SLURM_JOB_ID=1
    sh_program 'SEED=1; echo "Seed: $SEED Job: $SLURM_JOB_ID"
SEED_DIR=$EXPID_OUTPUT_DIR/$SLURM_JOB_ID' && trains && SLURM_JOB_ID=2 reuses
    sh_program 'echo "seed: $SLURM_JOB_ID for now"' && follows 'SLURM_JOB_ID=3'
}

job_a_copy_of_the_project_without_the_logs() {
    put slurm-1.out 1 && sh_job 'tar cf "$EXPID_OUTPUT_DIR/code.tar" --exclude=runs --exclude="slurm-*.out" .'
    trains && put slurm-2.out 2 && reuses
    rm slurm-* && sh_program 'shopt -s nullglob; echo slurm-*.out' && follows 'put slurm-3.out 3'
}

job_a_variable_that_zipped_code_reads() {
    put hp.py 'import os; WD = os.getenv("WEIGHT_DECAY")' && python3 -m zipfile -c deps.zip hp.py && rm hp.py
    py_program 'sys.path.insert(0, "deps.zip"); import hp; print(hp.WD)'
    follows 'export WEIGHT_DECAY=1' && OTHER=1 reuses
}

job_that_sifts_its_environment() {
    export HP_lr=1
    sh_program 'echo "$(env | grep -i "^hp.lr")"' && follows 'HP_lr=2'
    sh_program 'env | sort >&2; echo "$(env | grep ^NCCL_)"' && trains && HP_lr=3 reuses
}

job_a_tool_s_search_path_in_the_project() {
    put a/act.h 1 && put b/act.h 2 && export CPATH=a
    sh_program 'echo "#include <act.h>" | cpp -P' && follows 'CPATH=b' && CPATH=b:/usr/include reuses
}

job_a_key_that_is_a_number() {
    py_job 'open(os.environ["EXPID_CONFIG"]).close()'
    put m.yaml 'weight: {"1": 4, a: 2}' && trains m.yaml
    put m.yaml 'weight: {"1": 4, "a": 2}' && reuses m.yaml
    put m.yaml 'weight: {1: 4, a: 2}' && misses 'a key in the config' m.yaml
}

job_a_probe_by_the_call_s_number() {
    c_program train '#include <fcntl.h>
#include <sys/syscall.h>
int main() { char n[9], s[256]; sprintf(n, "f%d", 1); printf("%d", syscall(SYS_statx, AT_FDCWD, n, 0, 0, s)); }'
    sh_program ./train && follows 'put f1 1' && put f2 1 && reuses
}

job_a_step_behind_a_lock_that_is_held() {
    sh_job 'flock -n "$PWD" echo tuned || :'
    exec 8<. && flock 8 && trains && exec 8<&- && misses 'unfinished run of flock' && reuses
}

job_that_fails_between_its_loop_and_its_final_checkpoint() {
    put m.yaml 'epochs: 2' && put job.sh 'cd "$EXPID_OUTPUT_DIR"
for e in $(seq $((EXPID_CHECKPOINT_EPOCH + 1)) 2); do echo 1 >"$e"; expid checkpoint --epoch "$e" --uri "$e"; done
[ -n "$EXPID_CHECKPOINT" ] || exit 1
[ "$1" = plain ] || { echo 1 >mean; expid checkpoint --final --uri mean; }'
    go() { launch --code job.sh m.yaml -- bash job.sh "$1"; }
    for EXPID_OFFLINE in '' 1; do
        export EXPID_OFFLINE EXPID_JOURNAL_DIR=$PWD/../journals
        for kind in averaged plain; do
            ! go $kind 2>/dev/null || exit 1
            says resume $kind && reuses $kind
        done
    done
}

job_that_adds_to_its_last_checkpoint() {
    put m.yaml 'epochs: 1' && put val 1 && put job.sh 'out=$EXPID_OUTPUT_DIR; mkdir "$out/1"; echo 1 >"$out/1/w"
expid checkpoint --epoch 1 --uri "$out/1" --metric loss=2; sleep 0.02; cat v?l >"$out/$1"'
    go() { launch --code job.sh m.yaml -- bash job.sh "$1"; }
    trains 1/threshold && reuses 1/threshold && trains score && put val 2
    reuses score && misses val 1/threshold
}

job_a_parent_whose_files_change() {
    sh_job 'cd "$EXPID_OUTPUT_DIR"; mkdir s; echo 1 | tee s/1 s/2 state'
    parent=$(go --print id) && place=$(go --print uri)
    sh_program 'cat "$1"/s/*' '{init_uri}' && always --parent "init=$parent"
    follows 'rm "$place/s/2"' && rm "$place/state" && reuses
    blind_srun && sh_program 'srun cat "$1"/s/*' '{init_uri}' && follows 'put "$place/s/3" 3' && reuses
}
