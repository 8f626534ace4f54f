"""What is known of Python's library and of installed packages. A missing name costs a miss."""

import functools
import re
import sys
from collections.abc import Callable


def set_of(text: str) -> frozenset[str]:
    return frozenset(text.split())


class AnyOf:
    """Dotted names, in which `*` stands for anything. A method of an unknown object is `.name`."""

    def __init__(self, text: str) -> None:
        self._text = text

    @functools.cached_property
    def fullmatch(self) -> Callable[[str], object]:
        """Compiled at its first use, since a launch whose check is remembered uses none."""
        words = (re.escape(word).replace(r"\*", ".*") for word in self._text.split())
        return re.compile("|".join(words)).fullmatch


TRACKERS = set_of("wandb mlflow comet_ml neptune clearml aim")
# What a tracker's package offers for sending. Anything else in it may fetch.
SENDING = AnyOf("""
    init login setup finish log* set_* save watch unwatch alert define_metric start_run end_run
    active_run autolog create_experiment update get_artifact_uri get_tracking_uri generate_id
    Image Table Video Audio Html Histogram Artifact Settings Experiment Run init_run get_url
    infer_signature enable_* require add_* line* scatter bar histogram confusion_matrix
""")
FETCHING_METHODS = set_of("use_artifact use_model")

LOGGING = AnyOf("""
    logging.* loguru.* structlog.* warnings.* pprint.pp pprint.pprint rich.* tqdm.*write
    sys.stderr.write *tensorboard* *.loggers.* *Error Exception SystemExit setproctitle.*
    .debug .info .warning .error .exception .critical .log .log_* .add_scalar* .add_text
    .add_hparams .set_description .set_postfix .set_tag* .init_trackers .title
    .set_title *.pyplot.title *.pyplot.savefig .savefig isinstance expid.* os.makedirs os.mkdir
    .mkdir
""")
# These take nothing from their arguments either, but it matters whether they are called.
ACTING = AnyOf("sys.exit exit .add_argument os.remove os.unlink shutil.rmtree .touch .unlink")
PRINTING = AnyOf("print sys.stdout.write click.echo typer.echo")
OUTPUT_KEYWORDS = set_of("""
    output_dir log_dir logging_dir save_dir project_dir default_root_dir dirpath run_name desc
""")
# The number is that of the argument which is the path. The others are saved.
SAVING = (
    (AnyOf("torch.save *.dump *.safe_dump *.save_file *OmegaConf.save *.save_image"), 1),
    (AnyOf("shutil.copy* shutil.move os.replace os.rename os.symlink"), 1),
    (AnyOf("numpy.save* .save .save_* .to_csv .to_json .to_parquet"), 0),
    (AnyOf(".write .write_text .write_bytes .writelines .writerow .writerows"), -1),
)
OPENING = AnyOf("""
    open io.open gzip.open bz2.open lzma.open tarfile.open zipfile.ZipFile sqlite3.connect os.open
    os.path.exists os.path.is* os.listdir os.chdir os.stat os.access os.path.get* fileinput.input
    sys.path.* site.addsitedir .open .read .read_text .read_bytes .exists .is_* .stat .load*
    .from_pretrained
""")
LISTING = AnyOf("glob.*glob os.walk os.scandir .glob .rglob .iterdir")
JOINING = AnyOf("os.path.join pathlib.*Path .joinpath")
KEEPING = AnyOf("""
    os.fspath os.path.abspath os.path.realpath os.path.expanduser os.path.normpath copy.*copy
    vars dict dataclasses.asdict types.SimpleNamespace argparse.Namespace *OmegaConf.merge
    *OmegaConf.to_container *OmegaConf.create .resolve .absolute .expanduser .as_posix .copy
    .strip .rstrip .decode .communicate
""")
SHOWING = AnyOf("""
    str repr format json.dumps yaml.*dump *OmegaConf.to_yaml pprint.pformat .format .join
""")
# These keep the items of a collection, and would take a text apart.
COLLECTING = AnyOf("sorted list tuple set reversed enumerate zip next iter max min tqdm*")
GROWING = set_of("append extend add insert update setdefault")
VIEWING = set_of("items values to_dict as_dict dict model_dump _asdict")
PARSING = AnyOf("json.load* yaml.*load toml*.load* *OmegaConf.load")
RUNNING = AnyOf("subprocess.* os.system os.popen os.exec*")
FETCHING = AnyOf("urllib.request.urlopen requests.* httpx.*")
LOOKING_UP = AnyOf("os.getenv os.environ.get getattr")
CALLED_UNNAMED = AnyOf("forward __call__ __getitem__ __iter__ __next__ __len__ *_step")
# These packages and their commands only open the paths that they are given, and only log names.
FRAMEWORKS = set_of("""
    torch torchvision torchaudio torchrun transformers trl peft accelerate deepspeed datasets timm
    tokenizers sentencepiece safetensors lightning pytorch_lightning keras tensorflow jax flax orbax
    axolotl torchtune tune llamafactory-cli litgpt mmengine numpy pandas polars pyarrow scipy
    joblib h5py PIL cv2 webdataset hydra omegaconf pydantic dacite attrs easydict munch box addict
    sklearn ml_collections yacs yaml ruamel toml
""")
# These make nothing of a docstring, or only a help text.
INDIFFERENT_TO_DOCSTRINGS = {
    *sys.stdlib_module_names,
    *(FRAMEWORKS - {"pydantic"}),
    *set_of("expid click typer attr numba triton gym gymnasium torchmetrics typing_extensions"),
    *set_of("optuna ray submitit dask multiprocess tqdm matplotlib seaborn optax einops evaluate"),
    *set_of("fire absl tyro jsonargparse simple_parsing draccus pyrallis xgboost lightgbm"),
    *TRACKERS,
}
LOCATING = AnyOf("os.getcwd pathlib.Path.cwd inspect.get*file *.get_original_cwd")
# Source that matches uses these labels, though it does not spell them.
UNSPELLED = {
    r"fromtimestamp\(|\.timestamp\(\)|astimezone\(|mktime\(|localtime\([^)]": "env:TZ",
    r"\bdate .*-(d|-date)": "env:TZ",
    r"\b(wandb|\w*run|experiment)\.config\b(?!\.update|\S* =)": (
        "env:WANDB_SWEEP_ID env:WANDB_SWEEP_PARAM_PATH env:WANDB_CONFIG env:WANDB_CONFIG_PATHS"
    ),
    # Only a test for a container or a layer cannot tell 4 from 4.0, or 1e3 from 1000.0.
    r"isinstance\((?![^()]*, \(?((dict|list|tuple|Mapping|Sequence|(Dict|List)Config"
    r"|(torch|nn)\.[\w.]+)\b[, |]*)+\))": "spelling",
    r"\btype\(.*\) (is|==|!=|in|not in) |\bcase (int|float|str|bool)\(": "spelling",
    # Whether a directory could be made decides what the job does.
    r"mkdir (?!-p).*(&&|\|\|) *(break|continue)|(if|while|until)[ !]+mkdir (?!-p)": "claim",
    r"except FileExistsError:\s*(continue|return|\w+ = )": "claim",
}
FAILING = AnyOf("int float .index .group* .relative_to *.strptime")
# These do nothing with their arguments but to compute a value.
COMPUTING = AnyOf(
    "hasattr int float bool round abs sum os.path.* re.* math.* time.* datetime.* hashlib.*"
)
