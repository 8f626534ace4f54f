"""What the check knows of installed packages, by name. A name that is missing here costs a miss."""

import builtins
import re
import sys

from ..labels.names import AnyOf
from ..labels.names import set_of as _words

BUILT_IN = frozenset(dir(builtins))

# Of an object that they are handed, these packages call the methods, and look for no config in it.
_KNOWN_PACKAGES = (
    BUILT_IN
    | sys.stdlib_module_names
    | _words("""
        torch torchvision torchaudio torchmetrics torchinfo numpy transformers trl peft datasets
        accelerate lightning pytorch_lightning hydra omegaconf tqdm expid
    """)
)


def is_known(dotted: str) -> bool:
    return dotted.partition(".")[0] in _KNOWN_PACKAGES


# Methods, of objects whose class is not known.
TEXT_METHODS = _words("""
    format format_map join encode decode strip lstrip rstrip lower upper title ljust rjust center
    zfill split splitlines removeprefix removesuffix as_posix as_uri resolve absolute expanduser
    joinpath with_name with_stem with_suffix relative_to glob rglob iterdir get items keys values
""")
PURE_METHODS = _words("""
    item tolist numpy cpu detach clone mean sum min max startswith endswith isdigit count index
    state_dict get_last_lr get_state getstate strftime isoformat total_seconds hexdigest
""")
METHODS_OF_MODELS = _words("encode decode join get")  # as well as of texts
LOGGING_METHODS = _words("""
    print debug info warning error exception critical log log_dict log_metric log_metrics
    log_hyperparams add_scalar add_scalars add_text add_hparams add_histogram init_trackers
    set_description set_postfix
""")
TESTING_METHODS = _words("exists is_file is_dir")
READING_METHODS = _words("open read_text read_bytes")
WRITING_METHODS = _words("write write_text write_bytes writelines writerow writerows writeheader")
MOVING_METHODS = _words("rename replace symlink_to")
PARSING_METHODS = _words("parse_args parse_known_args")
FILING_METHODS = _words("mkdir unlink rmdir flush close fileno wait_for_everyone")
SAVING = re.compile(r"save(_(pretrained|checkpoint|model|state|weights|file))?")
# How the first argument of such a method is spelled if it is a file's path.
PATH_WORDS = re.compile(r"(?i)dir|path|file|folder|out\b|output|ckpt|checkpoint|'.*/.*'|\.\w+'$")
METHODS_GIVING_SELF = _words(
    "to cuda cpu float double half bfloat16 train eval apply requires_grad_"
)
# Methods of a trainer's arguments that only concern the process and its rank.
PROCESS_METHODS = _words("main_process_first get_process_log_level")
# Calling one does not make its object a use; what it gives is followed instead.
HARMLESS_METHODS = (
    TEXT_METHODS
    | PURE_METHODS
    | TESTING_METHODS
    | READING_METHODS
    | WRITING_METHODS
    | MOVING_METHODS
    | FILING_METHODS
    | PROCESS_METHODS
    | _words("read readline readlines stat")
)
CONVERTING_METHODS = _words("copy to_dict as_dict dict model_dump model_dump_json _asdict")
CONTAINER_METHODS = _words("get pop items values update append extend add __getitem__")
BAR_METHODS = _words("""
    update reset refresh close clear write set_description set_description_str set_postfix
    set_postfix_str
""")
# The calls by which a logger is given something that is to receive its records, and the methods
# through which an object of any class receives them.
LISTENING_CALLS = AnyOf("""
    *.addFilter *.filters *.filters.* *.setFormatter *.setStream *Handler *setLogRecordFactory
    *basicConfig *.add *.patch
""")
BUFFERING_CALLS = AnyOf("*.StreamHandler *.QueueHandler *.setStream")
LEVEL_QUERIES = _words("isEnabledFor getEffectiveLevel level get_verbosity")
KEPT_RECORDS = _words("buffer queue stream")  # where a handler has them
LISTENING_METHODS = ("filter", "handle", "format", "write", "__call__")
# What a network or a data set inherits that is no method, and so does not lead back to it.
INHERITED_DATA = _words("""
    training device dtype config generation_config weight bias current_epoch global_step
    global_rank local_rank hparams logger loggers trainer args state model tensors
""")
METHODS_OF_ALL = frozenset(dir(object)) - _words("__class__ __doc__ __init__ __new__")
MAPPING_METHODS = CONTAINER_METHODS | CONVERTING_METHODS | _words("keys setdefault")
REFLECTIVE_MEMBERS = _words("__dict__ __getattribute__ __getattr__ __getstate__")
# The special methods whose calls are followed. Python may call the others at any time.
FOLLOWED_METHODS = _words("__init__ __post_init__ __new__ __call__ __enter__")
# Those that it calls to show an object, to measure it, and for an operator.
SHOWING = re.compile(r"__(repr|str|format)__")
MEASURING = re.compile(r"__(len|bool|contains)__")
OPERATING = re.compile(r"__(?!(init|post_init|new|call|enter|exit|[gs]etitem|[gs]etstate)__)\w+__")
MISSING = re.compile("__missing__")
KINDS_OF_METHOD = {
    "staticmethod": "staticmethod",
    "classmethod": "classmethod",
    "property": "property",
    "cached_property": "property",
    "setter": "property",
}

# Arguments that only say where results go, or what to call them.
OUTPUT_KEYWORDS = _words("""
    output_dir log_dir logging_dir save_dir project_dir default_root_dir dirpath run_name
""")

# A function that is called so reads from such a place.
FETCHING = re.compile(r"(?:.*[._])?(load|read|get|from|restore|open|find|fetch)(_\w+)?")

IN_PLACE_KEYWORDS = _words("inplace out")
DEVICE_KEYWORDS = _words("device device_id device_ids output_device map_location pin_memory")

# Bases of the program's classes.
_TRAINERS = "transformers.*Trainer trl.*Trainer *lightning*.Trainer"
_ARGUMENTS = "transformers.*TrainingArguments trl.*Config"
EMPTY_BASES = AnyOf("object abc.ABC typing.Generic typing.Protocol")
RECORD_BASES = AnyOf("""
    dict collections.OrderedDict collections.UserDict typing.NamedTuple typing.TypedDict
    argparse.Namespace types.SimpleNamespace pydantic.BaseModel
""")
REPORTING_BASES = AnyOf("logging.* transformers.* trl.* *lightning*")
LISTENING_BASES = AnyOf("logging.*Handler logging.Filter logging.Formatter logging.Logger*")
CLOSED_BASES = AnyOf(f"""
    torch.nn.Module torch.nn.Sequential torch.nn.ModuleList torch.nn.ModuleDict
    torch.utils.data.*Dataset torch.utils.data.Sampler *lightning*Module
    *lightning*.Callback transformers.*Callback transformers.*Model transformers.*For*
    {_TRAINERS} {_ARGUMENTS}
""")

# The trainers.
TRAINER_CLASSES = AnyOf(f"{_TRAINERS} {_ARGUMENTS}")
TRAINER_ARGUMENTS = AnyOf(_ARGUMENTS)
TRAINER_PACKAGES = re.compile(r"(transformers|trl|lightning|pytorch_lightning)\.")
BUDGET_KEYWORDS = ("max_epochs", "max_steps", "num_train_epochs")
BUDGET_MEMBERS = _words("""
    max_epochs max_steps num_train_epochs estimated_stepping_batches num_training_steps
    get_warmup_steps should_training_stop should_save should_evaluate
""")
BUDGET_HOLDERS = _words("args state trainer _trainer fit_loop epoch_loop callback_handler")
PARTS_OF_A_TRAINER = _words("trainer logger loggers")
# Settings of a trainer that are about reporting and saving.
REPORTING_KEYWORDS = OUTPUT_KEYWORDS | _words("""
    logger logging_steps log_every_n_steps save_steps save_total_limit report_to disable_tqdm
    enable_progress_bar push_to_hub hub_model_id hub_token
""")
# Those that say when to report or to save, by the hook that is then called.
TIMING_SETTINGS = {
    "on_log": _words("logging_steps logging_strategy logging_first_step log_every_n_steps"),
    "": _words("logger"),  # for which there is no hook
    "on_save": _words("save_steps save_strategy save_total_limit"),
}
# Settings that no profile clears, so that an option which equals one counts through it.
COUNTED_SETTINGS = _words("""
    learning_rate lr weight_decay warmup_steps lr_scheduler_type optim seed batch_size
    per_device_train_batch_size gradient_accumulation_steps max_grad_norm adam_beta1 adam_beta2
    adam_epsilon label_smoothing_factor accumulate_grad_batches gradient_clip_val
""")
# What a hook of a Lightning module takes first, where that of a callback takes the trainer.
HOOK_DATA = _words("batch outputs optimizer loss checkpoint")
LOGGED_MEMBERS = _words("callback_metrics logged_metrics progress_bar_metrics logs metrics")
ENDING_HOOKS = _words("on_train_end on_fit_end teardown")

# Functions.
SAME_OBJECT = AnyOf("""
    copy.copy copy.deepcopy dataclasses.asdict attr*.asdict typing.cast expid.plain
    json.loads json.load json.dumps yaml.*load yaml.safe_load_all tomllib.load* tomli.load*
    toml.loads toml.dumps pickle.load pickle.loads pickle.dumps contextlib.nullcontext
    omegaconf.OmegaConf.to_container omegaconf.OmegaConf.to_object omegaconf.OmegaConf.to_yaml
    omegaconf.OmegaConf.create omegaconf.DictConfig omegaconf.open_dict
    typer.Option typer.Argument pprint.pformat
""")
SAME_FUNCTION = AnyOf("""
    functools.cache functools.lru_cache functools.wraps functools.total_ordering
    contextlib.contextmanager abc.abstractmethod typing.final typing*.override torch.no_grad
    torch.inference_mode torch.enable_grad *.rank_zero_only torch.distributed.elastic.*.record
""")
MAPPINGS = AnyOf("""
    dict collections.OrderedDict collections.ChainMap types.SimpleNamespace argparse.Namespace
    dataclasses.replace omegaconf.OmegaConf.merge easydict.EasyDict ml_collections.*ConfigDict
""")
TEXT_FUNCTIONS = AnyOf("""
    str repr format os.fspath os.path.join os.path.abspath os.path.realpath os.path.dirname
    os.path.basename os.path.expanduser pathlib.Path pathlib.PurePath glob.glob os.listdir
    torch.device
""")
PURE_FUNCTIONS = AnyOf("""
    abs all any bool chr divmod hash max min ord pow round sum math.* statistics.* time.time
    importlib.util.find_spec
    time.perf_counter time.monotonic time.strftime datetime.* os.getpid os.getcwd hashlib.*
    random.getstate numpy.random.get_state torch.get_rng_state torch.random.get_rng_state
    torch.cuda.get_rng_state* torch.distributed.get_rank *Error Exception SystemExit
""")
FILING_FUNCTIONS = AnyOf("os.remove os.unlink shutil.rmtree")
CALENDARS = AnyOf("*.today *.now *.utcnow time.strftime time.localtime time.gmtime")
SIZERS = AnyOf("os.stat os.path.getsize os.path.lexists")
CLOCKS = AnyOf("time.time* time.monotonic* time.perf_counter* timeit.default_timer")
# By the last part of its name, the input that stands for a function's or a method's answer.
ASKINGS = {
    **dict.fromkeys(_words("fromtimestamp timestamp astimezone mktime localtime"), "machine:zone"),
    **dict.fromkeys(_words("virtual_memory sysconf"), "machine:memory"),
    **dict.fromkeys(
        _words("""
            get_device_properties get_device_capability get_device_name mem_get_info
            is_bf16_supported is_torch_bf16_gpu_available nvmlDeviceGetMemoryInfo
        """),
        "machine:cards",
    ),
}
# The same by whole names, for answers that count only if they choose a value.
CHOOSERS = {
    "sys.gettrace": "machine:debugger",
    **{f"sys.{it}.isatty": "machine:terminal" for it in ("stdin", "stdout", "stderr")},
    **dict.fromkeys(_words("socket.gethostname socket.getfqdn platform.node"), "machine:host"),
    **dict.fromkeys(_words("getpass.getuser os.getlogin"), "machine:user"),
}
DIRECTORY_WAS_THERE = "unseen:whether a directory that the program makes was there"
TIME_OF_DAY = "unseen:the time of day"
STOPPED_BY_CLOCK = "unseen:the time at which run.stop() ended the loop (for a time limit, break)"
SILENT_FUNCTIONS = AnyOf("""
    pprint.pprint pprint.pp rich.print warnings.warn sys.std*.write sys.std*.flush tqdm*.write
    click.echo click.secho typer.echo os.fsync
    torch.distributed.barrier omegaconf.OmegaConf.set_struct
    omegaconf.OmegaConf.resolve omegaconf.OmegaConf.set_readonly
""")
_SEEDERS_OF_ALL = """
    *.seed_everything *.set_seed *.set_random_seed *.random_seed *.seed_all *.set_determinism
    *.enable_full_determinism
"""
# These may take the type of an array from a number. The ones left out take sizes and seeds.
ARRAY_MAKERS = re.compile(
    r"(numpy|jax\.numpy|torch|pandas)\.(?!zeros|ones|empty|eye|linspace|rand|manual_seed|set_|Gen"
    r"|save|load|device)\w+"
)
SEEDERS_OF_ALL = AnyOf(_SEEDERS_OF_ALL)
SEEDERS = AnyOf(f"*.seed *.manual_seed *.manual_seed_all {_SEEDERS_OF_ALL}")
SEEDED = AnyOf("random.Random zlib.crc32 zlib.adler32 binascii.crc32")
SEED_WORDS = re.compile(r".*(seed|random_state|default_rng|RandomState|PRNGKey)")
RESTORERS = AnyOf("random.setstate numpy.random.set_state torch*.set_rng_state*")
# Calls, as they are spelled, that take nothing from a global generator.
DRAW_NOTHING = AnyOf("""
    print dict list tuple int float str len vars Path *Config *Namespace *copy *replace *.update
    *.get *.info *.debug *.mkdir os.* time.* json.* logging.* wandb.* expid.* *seed *seed_all
    *seed_everything torch.device torch.cuda.*
""")
LOGGERS = AnyOf("""
    logging.* loguru.* structlog.* absl.logging.* transformers*.logging.* accelerate.logging.*
    datasets*.logging.* rich.console.* rich.tree.* rich.syntax.* rich.table.*
    rich.logging.* colorlog.* coloredlogs.* pythonjsonlogger.*
""")
REPORTERS = AnyOf("accelerate.Accelerator lightning*.Fabric")
TRACKERS = AnyOf("""
    wandb.* mlflow.* *tensorboard* comet_ml.* neptune.* aim.* *lightning*.loggers.*
""")
LOADERS = AnyOf("""
    open io.open gzip.open torch.load omegaconf.OmegaConf.load toml.load numpy.load numpy.loadtxt
    joblib.load safetensors.*.load_file
""")
UNPICKLERS = AnyOf("pickle.load pickle.loads joblib.load")
DATA_SETS = AnyOf("torch*.datasets.* torch.utils.data.Subset torch.utils.data.ConcatDataset")
# Each takes the content and then the file, but for the second kind, which takes the file first.
SAVERS = AnyOf("""
    torch.save json.dump pickle.dump yaml.*dump toml.dump joblib.dump omegaconf.OmegaConf.save
    safetensors.*.save_file torchvision.utils.save_image
""")
PATH_FIRST_SAVERS = AnyOf("numpy.save numpy.savez numpy.savez_compressed numpy.savetxt")
MOVERS = AnyOf("os.replace os.rename os.symlink shutil.copy* shutil.move")
COMMAND_LINE_READERS = AnyOf("""
    omegaconf.OmegaConf.from_cli hydra.compose click.get_current_context
    tyro.cli simple_parsing.parse draccus.parse docopt.docopt
""")
REFLECTION = AnyOf("""
    locals sys._getframe sys._current_frames inspect.currentframe inspect.stack
    inspect.getclosurevars inspect.getargvalues inspect.getmembers inspect.getmodule gc.get_*
""")
READERS_OF_THE_ENVIRONMENT = AnyOf("os.path.expandvars os.system os.popen subprocess.*")
EVALUATION = AnyOf("eval exec runpy.* importlib.util.* importlib.reload")
LOADING_BY_NAME = AnyOf("""
    __import__ importlib.import_module hydra.utils.* pydoc.locate pkgutil.* *.LightningCLI
""")
