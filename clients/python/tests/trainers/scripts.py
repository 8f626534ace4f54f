"""Runs scripts as programs of their own, each forked from a process that has the imports done."""

import json
import os
import subprocess
import sys

# It is given with -c, so that a script does not take it for a part of its own source.
SERVER = """
import json, os, runpy, sys, traceback
for line in sys.stdin:
    directory, words, environment = json.loads(line)
    if child := os.fork():
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        continue
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    os.dup2(os.open("../output", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
    os.dup2(1, 2)
    sys.argv, sys.path[0] = words, directory
    try:
        runpy.run_path(os.path.abspath(words[0]), run_name="__main__")
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    sys.stdout.flush()
    os._exit(0)
"""


class Scripts:
    def __init__(self, imports):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.server = subprocess.Popen([sys.executable, "-c", imports + SERVER], **pipes)

    def run(self, directory, *words, status=0, **variables):
        """Gives all that the script printed, which is kept beside `directory`."""
        request = [str(directory), [str(word) for word in words], dict(os.environ) | variables]
        print(json.dumps(request), file=self.server.stdin, flush=True)
        ended = int(self.server.stdout.readline())
        output = (directory.parent / "output").read_text()
        assert ended == status, output
        return output

    def close(self):
        self.server.communicate()
