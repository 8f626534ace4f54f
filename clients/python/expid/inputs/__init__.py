"""What enters a program besides its config and its code: docs/reference/inputs-python.md.

watcher.py and spool.py gather what the program does to files. history.py tells which of those
files are inputs, named.py adds those that may have been read unseen, and ledger.py gives them all
their names and digests. names.py digests a name from another launch's record, config_files.py the
files that made the config, and upstream.py the outputs of stages. modules.py finds the code.
"""
