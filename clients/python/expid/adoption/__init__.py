"""`expid adopt`: stores the runs that were made before expid was in use.

Each source (transformers, lightning, hydra and mlflow) gives `PastRun`s, and `storing` sends them
to the service. `command` is what the command line hands over to.
"""
