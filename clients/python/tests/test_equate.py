"""`expid equate` and its companions, on real launches by `expid run`."""

import json
import os
import pty
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from conftest import PROGRAM, cli

JOB = 'cat words.txt > "$EXPID_OUTPUT_DIR/out"\n'


class Project:
    def __init__(self, corpus):
        self.corpus = corpus
        Path("job.sh").write_text(JOB)
        Path("words.txt").write_text("one")
        Path("notes.txt").write_text("notes")
        Path("plot.py").write_text("print(1)\n")

    def launch(self, verb, lr=1, *words, epochs=2, options=(), status=0):
        """With a status, the job of `run` fails, and so records nothing."""
        Path("model.json").write_text(json.dumps({"epochs": epochs, "lr": lr}))
        options = ["--content-id", self.corpus, "--code", "job.sh", "--output-dir", "out", *options]
        script = '[ -z "$EXPID_TEST_FAIL" ] && sh job.sh'
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("EXPID_TEST_FAIL", "1" if status and verb == "run" else "")
            command = ["sh", "-c", script, "job", *words]
            options += ["--budget-free", "--resumable", "model.json"]
            return cli(verb, *options, "--", *command, status=status)

    def run(self, *words, **options):
        """Gives the verdict's line."""
        said = self.launch("run", *words, **options).stderr
        return re.search(r"expid: ((start|resume|done): .*)", said)[1]

    def miss(self, *words):
        """Gives the words of the command that the launch prints, less the reason."""
        line = self.run(1, *words, status=1)
        command = re.search(r"^start: .* expid (equate .*) --reason '\.\.\.'$", line)
        assert command, line
        return shlex.split(command[1])

    def refactor(self, more):
        assert [self.run(lr)[:5] for lr in (1, 2)] == ["start", "start"]
        Path("job.sh").write_text(JOB + more)
        return self.miss()


@pytest.fixture
def project(corpus):
    return Project(corpus)


def on_terminal(answer, *words):
    ours, theirs = pty.openpty()
    os.write(ours, answer.encode() + b"\n")
    done = subprocess.run([PROGRAM, *words], stdin=theirs, capture_output=True, text=True)
    os.close(ours)
    os.close(theirs)
    return done


def test_it_shows_and_asks_and_is_listed_and_undone(project, client):
    command = project.refactor("true\n")
    shown = cli(*command, "--dry").stdout
    assert re.search(r"code: job.sh +changed", shown) and "would join 2 stored models" in shown
    assert "\n+true\n" in shown
    assert "give a --reason" in cli(*command, status=2).stderr
    refused = on_terminal("n", *command, "--reason", "tidied")
    assert refused.stdout == shown and "nothing was declared" in refused.stderr
    assert project.run(2, status=1).startswith("start")

    made = on_terminal("y", *command, "--reason", "tidied")
    equivalence = re.search(r"^id +(\w+)", made.stdout, re.MULTILINE)[1]
    assert re.match(rf"done: .* {equivalence[:8]} \(admin: tidied\)", project.run(2))
    assert equivalence[:12] in cli("equivalences").stdout
    assert "code: job.sh" in cli("equivalences", equivalence[:8]).stdout
    assert "equivalence.made" in cli("history", command[2]).stdout
    assert f"is equivalent to {command[1]}" in cli("lineage", command[2]).stdout
    verdict = cli("resume", command[2], "--epochs", "2").stdout
    assert f"equivalence {equivalence[:12]}, by admin: tidied" in verdict

    assert project.run(2, epochs=3).startswith("resume")
    assert "1 checkpoint" in cli("undo", equivalence[:8]).stdout
    assert project.run(2, epochs=3).startswith("start")
    assert "no invalidation or equivalence" in cli("undo", "ffffffff", status=3).stderr


@pytest.mark.parametrize("is_under_git", [False, True])
def test_files_that_the_new_code_may_read(project, is_under_git):
    if is_under_git:
        subprocess.run(["git", "init", "-q"], check=True)
    Path("extra.txt").write_text("")
    command = project.refactor('cat extra.txt "later.txt" >> "$EXPID_OUTPUT_DIR/out" || true\n')
    shown = cli(*command, "--reason", "extra is empty", "--unread", "notes.txt").stdout
    assert set(re.search(r"as it is: (.*)\.", shown)[1].split(", ")) == {"words.txt", "extra.txt"}

    Path("plot.py").write_text("print(2)\n")
    Path("notes.txt").write_text("more notes")
    assert project.run(2).startswith("done")
    Path("later.txt").write_text("x")
    assert "later.txt" in project.run(2, status=1)
    Path("later.txt").unlink()
    Path("extra.txt").write_text("x")
    assert "extra.txt" in project.run(2, status=1)


def test_it_must_be_run_in_the_project(project, tmp_path_factory, monkeypatch):
    command = project.refactor("true\n")
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    assert "job.sh is not in" in cli(*command, "--reason", "tidied", status=2).stderr


def test_an_option_that_may_hold_any_value(project):
    project.run(1, "--log-every", "1")
    project.run(2, "--log-every", "1")
    command = [*project.miss("--log-every", "2"), "--reason", "it only prints", "--any-value"]
    assert "neither model has" in cli(*command, "log_evry", status=2).stderr
    assert "/model/command/--log-every may hold any value" in cli(*command, "log_every").stdout
    assert project.run(2, "--log-every", "7").startswith("done")
    assert project.run(3, "--log-every", "7").startswith("start")


def test_an_edited_input(project):
    project.run(1)
    project.run(2)
    Path("words.txt").write_text("one\n")
    command = project.miss()
    assert command[3:] == ["--input", "words.txt"]
    unread = cli(*command[:2], "--input", "notes.txt", "--dry", status=2)
    assert "has the input notes.txt" in unread.stderr
    cli(*command, "--reason", "only a line break")
    assert project.run(2).startswith("done")
    Path("words.txt").write_text("two")
    assert project.run(2).startswith("start")


def test_moving_to_another_profile(project, client, corpus):
    old, new = f"{corpus}-old", f"{corpus}-new"
    client.put_profile(old, {"kinds": {"model": {"clear": ["/a"]}}})
    client.put_profile(new, {"kinds": {"model": {"clear": ["/a", "/b"]}}})
    project.run(options=["--profile", old])
    assert project.run(options=["--profile", new], status=1).startswith("start")
    assert "would join 2 stored models" in cli("profile", "migrate", old, new, "--dry").stdout
    assert project.run(options=["--profile", new], status=1).startswith("start")
    cli("profile", "migrate", old, new, "--reason", "b is cleared")
    assert project.run(options=["--profile", new]).startswith("done")
    assert f"profile {old} = profile {new}" in cli("equivalences").stdout


def test_a_check_undoes_a_wrong_equivalence(project, client):
    command = project.refactor('echo more >> "$EXPID_OUTPUT_DIR/out"\n')
    made = json.loads(cli(*command, "--reason", "it looks the same", "--json").stdout)
    assert project.run(2).startswith("done")
    checked = project.launch("check", 2, options=["--withdraw"], status=1)
    assert "different" in checked.stdout + checked.stderr
    assert client.equivalence(made["id"])["undone"]
