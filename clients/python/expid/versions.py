"""The versions of the frameworks that the integrations work with.

An integration reaches into its trainer's loop, which changes between releases. With any other
release it could fail hours into a run or, worse, resume wrongly. So it is refused before training.
"""

from .errors import ConfigError

# Each is a series, with all of its patch releases. Add one once tests/suites/trainers passes on it.
SUPPORTED = {"Transformers": ("5.17",), "Lightning": ("2.6",)}


def require(framework: str, version: str) -> None:
    """Raises ConfigError unless `version`, as the framework's `__version__`, is supported."""
    series = SUPPORTED[framework]
    if ".".join(version.split(".")[:2]) not in series:
        raise ConfigError(
            f"expid works with {framework} {' and '.join(series)}, and this is {version}; "
            "install a supported version, or launch the script with `expid run`"
        )
