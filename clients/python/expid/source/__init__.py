"""Reads a program's source: its files, their digests, and the variables and paths that they name.

Both launchers use this one implementation. The command line carries a copy of this package and runs
it under another name, so it imports only the standard library and, by relative imports, itself.
"""

from .program import Program, SourceError, read_program
from .project import find_root
from .summary import code_digest

__all__ = ["Program", "SourceError", "code_digest", "find_root", "read_program"]
