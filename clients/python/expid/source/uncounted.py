"""What is never counted. The lists are fnmatch patterns, in a file that both launchers read.

files              names of files and directories that count nowhere
not_code           names that are left out of a directory given as code, but count when read
variables          variables that count nowhere
session_variables  variables that count only where the code spells their names out
library_settings   by contrast, variables that always count, as they change what libraries compute

Three more concern the network. The Python client needs the first and the last.

network_safe_packages  trackers, which only report; packages that download into files, which then
                       count; and those that link up the job's own processes and tools
network_safe_callers   the same for programs, compiled libraries and MODULE:FUNCTION
network_readers        by contrast, the functions of those packages that stream data
"""

import fnmatch
import json
import re
from pathlib import Path

_LISTS = json.loads(Path(__file__).with_name("uncounted.json").read_bytes())


def _matcher(*lists: str) -> re.Pattern[str]:
    return re.compile("|".join(fnmatch.translate(item) for name in lists for item in _LISTS[name]))


FILES = _matcher("files")
NOT_CODE = _matcher("files", "not_code")
LIKE_LOGS = (".log", ".out", ".err")
LIKE_BACKUPS = (".bak", ".orig")
VARIABLES = _matcher("variables")
TOOL_VARIABLES = _matcher("tool_variables")
LIBRARY_SETTINGS = _matcher("library_settings")
SESSION_VARIABLES = _matcher("session_variables")
NETWORK_READERS = _matcher("network_readers")
NETWORK_SAFE_PACKAGES = frozenset(_LISTS["network_safe_packages"])
