"""Reads what trainers leave on disk, as data: no framework is needed, and nothing is run.

The command line runs this package by itself and under another name, so it imports only the standard
library and, by relative imports, itself.
"""
