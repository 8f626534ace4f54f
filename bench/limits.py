"""What PostgreSQL and libmicrohttpd can do alone."""

import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from rig import SOURCE, Service, Target, experiment

CLIENTS = (2, 4, 8, 16, 32, 64)
HOLE = "@" * 15


@contextmanager
def idle_server() -> Iterator[Target]:
    flags = subprocess.check_output(
        ["pkg-config", "--cflags", "--libs", "libmicrohttpd"], text=True
    )
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/idle"
        source = f"{SOURCE}/bench/idle.c"
        subprocess.run(["cc", "-O2", source, "-o", program, *shlex.split(flags)], check=True)
        with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdout
            yield Target(int(process.stdout.readline()))


def _bytes(value: bytes) -> str:
    """In hex, since pgbench would take the colons of JSON for variables."""
    return f"'\\x{value.hex()}'::bytea"


def _code_schema(service: Service) -> str:
    return service.sql("SELECT code_schema FROM server ORDER BY since DESC LIMIT 1")


def register_script(service: Service) -> str:
    """The call that one registration makes, with the values of a real one but a fresh seed."""
    ids = service.call("POST", "/v1/experiments", experiment(HOLE))["ids"]
    ident = {kind: _bytes(bytes.fromhex(digits)) for kind, digits in ids.items()}

    def stored(expression: str, table: str, kind: str) -> bytes:
        query = f"SELECT encode({expression}, 'hex') FROM {table} WHERE id = {ident[kind]}"
        return bytes.fromhex(service.sql(query))

    def filled(kind: str, hole: str, value: str) -> str:
        before, _, after = stored("preimage", "node", kind).partition(hole.encode())
        return f"{_bytes(before)} || convert_to({value}, 'UTF8') || {_bytes(after)}"

    data = ("corpus", "preprocessed", "encoded")
    corpus, preprocessed, encoded = (ident[kind] for kind in data)
    preimages = ", ".join(_bytes(stored("preimage", "node", kind)) for kind in data)
    taken = stored("convert_to(taken, 'UTF8')", "node", "model")
    taken_text = "E'" + "".join(f"\\x{byte:02x}" for byte in taken) + "'"
    schedule = _bytes(stored("schedule", "model", "model"))
    rules_hash = service.sql(f"SELECT rules_hash FROM model WHERE id = {ident['model']}")
    everything = f"ARRAY[{corpus}, {preprocessed}, {encoded}, model, run]"
    run = filled("run", ids["model"], "encode(model, 'hex')")
    return f"""\\set n random(100000000000000, 999999999999999)
WITH a AS MATERIALIZED (SELECT m, sha256(m) AS model FROM (
        SELECT {filled("model", HOLE, "CAST(:n AS bigint)::text")} AS m OFFSET 0) x),
     b AS MATERIALIZED (SELECT m, model, r, sha256(r) AS run FROM (
        SELECT *, {run} AS r FROM a OFFSET 0) x)
SELECT register.* FROM b, {_code_schema(service)}.register(
    a_requests => '{{-1,-1,-1,0,0}}', a_subjects => {everything}, a_details => '{{8,25,25,59,8}}',
    n_requests => '{{-1,-1,-1,0,0}}', n_ids => {everything}, n_tiers => '{{0,1,2,3,4}}',
    n_parents => ARRAY[NULL, {corpus}, {preprocessed}, {encoded}, model],
    n_stems => ARRAY[NULL, NULL, NULL, {encoded}, {encoded}],
    n_kinds => '{{corpus,preprocessed,encoded,model,run}}',
    n_rules => '{{default,default,default,default,default}}',
    n_authors => '{{admin,admin,admin,admin,admin}}',
    n_takens => ARRAY[NULL, NULL, NULL, {taken_text}, NULL],
    n_preimages => ARRAY[{preimages}, m, r],
    m_requests => '{{0}}', m_ids => ARRAY[model], m_corpora => ARRAY[{corpus}],
    m_recipes => ARRAY[CAST(:n AS bigint)], m_sketches => '{{{"01" * 256}}}',
    m_rules => '{{default}}', m_rules_hashes => '{{{rules_hash}}}',
    m_schedules => ARRAY[{schedule}], m_facets => '{{NULL}}');
"""


def resume_script(service: Service) -> str:
    """pgbench cannot pick from a list, so a narrow table numbers the models with a checkpoint."""
    count = service.sql(
        "CREATE TABLE bench_model AS SELECT row_number() OVER () AS n, subject FROM result;"
        "CREATE INDEX ON bench_model (n) INCLUDE (subject); VACUUM ANALYZE bench_model;"
        "SELECT count(*) FROM bench_model"
    )
    return f"""\\set n random(1, {count})
SELECT * FROM {_code_schema(service)}.facts(
    '{{0}}', ARRAY[(SELECT subject FROM bench_model WHERE n = :n)],
    '{{51}}', '{{NULL}}', '{{NULL}}', ARRAY['{{"unit": "epochs", "amount": 20, "most": 64}}']);
"""


class Pgbench:
    """One script, prepared, a transaction at a time, at its best number of clients."""

    def __init__(self, service: Service, script: str) -> None:
        self.database = service.database
        self.script = script
        self.clients = max(CLIENTS, key=lambda clients: self._run(clients, 2))

    def _run(self, clients: int, seconds: int) -> float:
        command = ["pgbench", "-n", "-M", "prepared", "-f", "-", "-j2", f"-c{clients}"]
        command += [f"-T{seconds}", self.database]
        done = subprocess.run(command, input=self.script, capture_output=True, text=True)
        rate = re.search(r"^tps = ([\d.]+)", done.stdout, re.MULTILINE)
        if done.returncode or not rate:
            raise RuntimeError(done.stderr)
        return float(rate[1])

    def rate(self, seconds: int) -> float:
        return self._run(self.clients, seconds)
