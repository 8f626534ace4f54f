/* Which edits make `expid run` train again, and which must not. */
#include "launch/launch.h"

#include <stdlib.h>

#define SAVE "echo w >$EXPID_OUTPUT_DIR/w"
#define SH(script) "put job.sh '" script "\n" SAVE "';"
#define PY(source)                                                                                 \
    "put job.py 'import os, pathlib\n" source                                                      \
    "\npathlib.Path(os.environ[\"EXPID_OUTPUT_DIR\"], \"w\").write_text(\"w\")';"
#define RUN_SH "launch --code job.sh -- bash job.sh"
#define RUN_PY "launch --code job.py -- python3 job.py"
#define FAKE(name, script) "put ../bin/" name " '#!/bin/sh\n" script "'; chmod +x ../bin/*;"
#define STATIC_READER                                                                              \
    "echo 'int open(); int main() { return open(\"a\", 0) < 0; }' | cc -static -xc - -o ../bin/r;"

/* After `setup`, the launch trains. After `harmless` it is done, and after `harmful` it is not. */
static const struct edit {
    const char *name;
    const char *setup;
    const char *launch;
    const char *harmless;
    const char *harmful;
    const char *cause; /* is in the line that explains the miss */
} edits[] = {
    {"a file that a child reads", SH("n=a; cat conf/$n.yaml") "put conf/a.yaml 1", RUN_SH,
     "put conf/b.yaml 2; touch conf/a.yaml; put .job.sh.swp x; put slurm-7.out x",
     "put conf/a.yaml 2", "conf/a.yaml"},
    {"an absent file", SH("n=a; [ -e $n.x ] || :"), RUN_SH, "put b.x 1", "put a.x 1", "a.x"},
    {"a flag file", SH("n=a; [ -e $n.x ] || :") "touch a.x", RUN_SH, "touch a.x", "rm a.x", "a.x"},
    {"a listing", PY("os.listdir()"), RUN_PY, "put __pycache__/x 1; put job.py~ 1", "put b 1",
     "./"},
    {"a file written first",
     SH("echo $$ >c; cat c; t=$(mktemp -p .); cat $t; mv $t d; cat d; mkdir -p logs; "
        "echo $$ >>logs/l"),
     RUN_SH, "put c 1; rm -r d logs", "echo : >>job.sh", "job.sh"},
    {"a file that is read and then rewritten", SH("cat n; [ -e $0.keep ] || :") "put n 1", RUN_SH,
     ":", "put n 2", "n "},
    {"a module, run from its bytecode",
     PY("__import__(\"la\" + \"te\")") "put late.py 'X = 1'; python3 -m compileall -q late.py",
     RUN_PY, "put late.py 'X = 1  # one'; put other.py ''", "put late.py 'X = 22'", "late.py"},
    {"a variable of the code", PY("os.getenv(\"LR\"), os.getenv(\"SLURM_JOB_ID\")"), RUN_PY,
     "export SLURM_JOB_ID=9 OTHER=1", "export LR=1", "LR"},
    {"a variable of a shell script", SH("echo ${LR:-1} $SLURM_JOB_ID"), RUN_SH,
     "export SLURM_JOB_ID=9 OTHER=1", "export LR=2", "LR"},
    {"a variable of code that a script runs",
     SH("python3 t.py") "put t.py 'import os; os.getenv(\"LR\")'", RUN_SH, "export OTHER=1",
     "export LR=2", "LR"},
    {"a script that is executed", SH("n=t; ./$n") "put t '#!/bin/sh'; chmod +x t", RUN_SH, ":",
     "echo : >>t", "t "},
    {"a file outside that the config names",
     SH("") "put ../w.bin 1; put m.yaml \"pretrained: $PWD/../w.bin\"",
     "launch --code job.sh m.yaml -- bash job.sh", "put ../other.bin 1", "put ../w.bin 2", "w.bin"},
    {"a directory outside that the command names", SH("cat $1/w") "put ../base/w 1",
     RUN_SH " ../base", "put ../base/readme 1", "put ../base/w 2", "base/w"},
    {"a link that moves",
     PY("(pathlib.Path(\"la\" + \"st\").resolve() / \"w\").read_text()") "put ../1/w 1; put ../2/w "
                                                                         "2; ln -s ../1 last",
     RUN_PY, ":", "ln -sfn ../2 last", "last/w"},
    {"another run's checkpoint", SH("cat runs/old/*/w") "put runs/old/1/w 1", RUN_SH,
     "put runs/new/1/w 1", "put runs/old/1/w 2", "runs/old/1/w"},
    {"many files", SH("cat d/*") "mkdir d; for i in {1..300}; do echo $i >d/$i; done", RUN_SH,
     "put e 1", "put d/7 x", "d/"},
    {"the working directory",
     "put .git/x 1; put a/w 1; put b/w 2; cd a;" SH("cat w") "mv job.sh ..",
     "launch --code ../job.sh -- bash ../job.sh", ":", "cd ../b", ""},
    {"a static child", SH("r") "put a 1;" STATIC_READER, RUN_SH, "put slurm-1.out 1", "put a 2",
     "a "},
    {"a cleared environment", SH("n=a; env -i cat $n.x") "put a.x 1", RUN_SH, "put new 1",
     "put a.x 2", "a.x"},
    {"srun, under git",
     SH("") FAKE("srun", "exec \"$@\"") "put a 1; put b 1; git init -q; git add a job.sh",
     "launch --code job.sh -- srun bash job.sh", "put b.log 2; put grid/new.yaml 1; git add grid",
     "put a 2", "a "},
    {"code that is never opened", SH("") "put a 1; put t.py ''",
     "launch --code job.sh --code t.py -- bash job.sh", ":", "put a 2", "a "},
    {"the GPUs under torchrun",
     SH("") FAKE("torchrun", "bash $2") "export CUDA_VISIBLE_DEVICES=0,1",
     "launch --code job.sh -- torchrun --nproc-per-node=gpu job.sh",
     "export CUDA_VISIBLE_DEVICES=2,3", "export CUDA_VISIBLE_DEVICES=0", "GPUs"},
    {"accelerate's own config", SH("") FAKE("accelerate", "bash $2") "export HF_HOME=$PWD/../hf",
     "launch --code job.sh -- accelerate launch job.sh", ":",
     "put ../hf/accelerate/default_config.yaml 'num_processes: 2'", "launcher"},
    {"accelerate's variables", SH("") FAKE("accelerate", "bash $2"),
     "launch --code job.sh -- accelerate launch job.sh", ":",
     "export ACCELERATE_MIXED_PRECISION=bf16", "launcher"},
    {"a file outside that a script's Python names",
     SH("python3 t.py") "put ../w 1; put t.py 'open(\"../w\")'", RUN_SH, "put ../v 1", "put ../w 2",
     "/w "},
    {"a file on the scratch disk", SH("cat ${SCRATCH}/w") "export SCRATCH=$PWD/../s; put ../s/w 1",
     RUN_SH, "put ../s/v 1", "put ../s/w 2", "s/w "},
    {"an optional module that appears",
     SH("python3 t.py") "put t.py 'try: import local\nexcept ImportError: pass'", RUN_SH,
     "put other.py ''", "put local.py ''", "local.py"},
    {"a config among the code", SH("cat m.yaml") "put m.yaml 'lr: 1'",
     "launch --code . m.yaml -- bash job.sh", "put m.yaml '{lr: 1} # one'", "put m.yaml 'lr: 2'",
     "lr"},
    {"standard input", SH("cat") "put ../in 1", RUN_SH " <../in", ":", "put ../in 2", ""},
    {"a checkout that moves", SH("cat a") "put a 1", RUN_SH, "cp -r . ../moved; cd ../moved",
     "put a 2", "a "},
};

static void each_edit_is_a_hit_or_a_miss(void **state)
{
    for (const struct edit *edit = edits; edit < edits + ARRAY_LEN(edits); edit++) {
        enter_directory(state);
        const char *script = scope_format(test_scope(),
                                          "mkdir bin project; PATH=$PWD/bin:$PATH; cd project; %s\n"
                                          "go() { %s 2>&1 >/dev/null | tee /dev/stderr | grep -E "
                                          "'^expid: (start|done|resume)'; }\n"
                                          "go; %s; go; %s; go",
                                          edit->setup, edit->launch, edit->harmless, edit->harmful);
        const struct test_process *process = shell(script);
        const char *done = strstr(process->out, "\nexpid: done");
        const char *miss = done ? strstr(done, "\nexpid: start") : NULL;
        if (!miss || !strstr(miss, edit->cause))
            fail_msg("%s:\n%s%s", edit->name, process->out, process->err);
    }
}

/* Ways to name a config that a search of the command's words used to look for, and some more. */
static void a_config_counts_however_the_command_reaches_it(void **state)
{
    for (const char *const *script =
             WORDS("cat 'sub/a b.yaml'", "cat <'sub/a b.yaml'", "cd sub && cat \"a b.yaml\"",
                   "cat $FOLDER/a\\ b.yaml", "cat \"$(ls sub/*)\"", "cat sub/* >own; cat own",
                   "find sub -type f -exec cat {} +", "tar cf /dev/zero sub", "sed p sub/*");
         *script; script++) {
        enter_directory(state);
        setenv("SCRIPT", *script, true);
        const struct test_process *process = shell(
            "go() { launch --code v1 -- sh -c \"($SCRIPT) >/dev/null; echo ran; \"'" SAVE "'; };"
            "export FOLDER=sub; put 'sub/a b.yaml' 1; go; echo same; go;"
            "echo edited; put 'sub/a b.yaml' 2; go");
        if (strcmp(process->out, "ran\nsame\nedited\nran\n") != 0)
            fail_msg("%s:\n%s%s", *script, process->out, process->err);
    }
}

static void an_edit_during_the_job_does_not_pass_for_what_it_read(void **state)
{
    (void)state;
    /* The editor is not part of the job. */
    const struct test_process *process = shell(
        SH("cat a; echo >read; cat edited~") "put a 1; mkfifo read edited~;"
                                             "(cat read >/dev/null; put a 2; : >edited~) &" RUN_SH
                                             "; rm read edited~;"
                                             "touch edited~;" RUN_SH);
    assert_exit(process, 0);
    assert_string_equal(process->out, "1\n2\n");
}

static void data_that_is_edited_during_the_job_does_not_keep_its_id(void **state)
{
    (void)state;
    const struct test_process *process = shell(
        SH("echo >begun; cat edited~ $1/a") "put d/a $DATA; mkfifo begun edited~;"
                                            "go() { expid run --data d --code job.sh -- bash "
                                            "job.sh {data} | cut -c1-4; };"
                                            "(cat begun >/dev/null; sleep 0.05; put d/a else; "
                                            ": >edited~) & go;"
                                            "put d/a $DATA; (cat begun >/dev/null; : >edited~) "
                                            "& go; kill $! 2>&- || :");
    assert_string_equal(process->out, "else\ntest\n");
}

static void checkpoints_carry_their_inputs_however_they_are_recorded(void **state)
{
    for (const char *const *record = WORDS(
             "expid checkpoint --epoch 1 --uri $EXPID_OUTPUT_DIR; kill -9 $PPID",
             "curl -sSf --noproxy \\* -H \"Authorization: Bearer $EXPID_TOKEN\" "
             "$EXPID_URL/v1/runs/$EXPID_RUN/checkpoints --json \"{\\\"epoch\\\": 1, \\\"uri\\\": "
             "\\\"$EXPID_OUTPUT_DIR\\\", \\\"claim\\\": \\\"$EXPID_CLAIM\\\"}\"; exit 9");
         *record; record++) {
        enter_directory(state);
        const struct test_process *process = shell(
            scope_format(test_scope(),
                         "put job.sh 'cat a; echo from ${EXPID_CHECKPOINT_EPOCH:-0};" SAVE
                         "; { %s; } >/dev/null';"
                         "go() { launch --holder task --code job.sh m.yaml -- bash job.sh || :; };"
                         "put m.yaml 'epochs: 2'; put a 1; go; put a 2; go; put a 1; go",
                         *record));
        if (strcmp(process->out, "1\nfrom 0\n2\nfrom 0\n1\nfrom 1\n") != 0)
            fail_msg("%s%s", process->out, process->err);
    }
}

static void other_commands_check_the_inputs_too(void **state)
{
    (void)state;
    const struct test_process *process = shell(SH(
        "cat a >/dev/null; echo $EXPID_RUN") "put a 1; run=$(" RUN_SH ");"
                                             "launch --dry --code job.sh -- bash job.sh >r.json;"
                                             "echo \"{\\\"requests\\\": [$(cat r.json)]}\" >s.json;"
                                             "ask() { for words in 'sweep --request s.json' "
                                             "'register --request r.json' "
                                             "    'explain --request r.json' \"resume $run\"; do"
                                             "  expid $words --json | grep -o "
                                             "'\"action\":\"[a-z]*' | cut -c11-; done | xargs; };"
                                             "ask; put a 2; ask");
    assert_exit(process, 0);
    assert_string_equal(process->out, "done done done done\nstart start start start\n");
}

static void the_job_is_not_disturbed(void **state)
{
    (void)state;
    const struct test_process *process = shell(FAKE("srun", "echo \"[$LD_PRELOAD]\"") SH(
        "ls -l /proc/self/fd | grep -c memfd; ../bin/srun; cat absent "
        "2>&1") "export LC_ALL=C;"
                "EXPID_OUTPUT_DIR=. bash job.sh >plain; "
                "LD_PRELOAD=libm.so.6 "
                "ASAN_OPTIONS=verify_asan_link_order=0 " RUN_SH
                " >watched; sed s/:libm.so.6// watched | diff - plain");
    assert_exit(process, 0);
    assert_contains(process->err, "what srun reads cannot be seen");
}

int test_inputs(void)
{
#define TEST(name) cmocka_unit_test_setup(name, enter_directory)
    const struct CMUnitTest tests[] = {
        TEST(each_edit_is_a_hit_or_a_miss),
        TEST(a_config_counts_however_the_command_reaches_it),
        TEST(an_edit_during_the_job_does_not_pass_for_what_it_read),
        TEST(data_that_is_edited_during_the_job_does_not_keep_its_id),
        TEST(checkpoints_carry_their_inputs_however_they_are_recorded),
        TEST(other_commands_check_the_inputs_too),
        TEST(the_job_is_not_disturbed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
