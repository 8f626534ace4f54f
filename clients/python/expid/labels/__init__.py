"""Finds which labels a job of `expid run` may take a setting from.

A label is something that a job can see and that no ID holds: a field such as `run_name`, the path
of its config or its data, its commit, a file's time. Each is followed through the job's Python and
shell source. It is harmless only where it is logged, saved as it is, or opened as a path. Any other
use makes it an input, so a gap in these rules costs a miss.

The command line carries a copy of this package and runs it under another name, so it imports only
the standard library and, by relative imports, itself and `source`.
"""
