"""The work of compat_chain.c, with python3-protobuf and a generated clgen_pb2."""

import hashlib
import json
import sys
import time

import clgen_pb2
from google.protobuf import json_format, text_format


def list_hash(*items: object) -> str:
    return hashlib.sha1("".join(sorted(map(str, items))).encode()).hexdigest()


def chain(text: str) -> tuple[str, str, str]:
    request = json.loads(text)
    is_text = isinstance(request["model"], str)
    parse = text_format.Parse if is_text else json_format.ParseDict
    model = parse(request["model"], clgen_pb2.Model())
    preprocessed = list_hash(request["content_id"], *model.corpus.preprocessor)
    model.corpus.ClearField("contentfiles")
    encoded = list_hash(request["content_id"], model.corpus.SerializeToString())
    model.ClearField("corpus")
    model.training.ClearField("num_epochs")
    return preprocessed, encoded, list_hash(encoded, model.SerializeToString())


count = int(sys.argv[2])
start = time.process_time()
for _ in range(count):
    ids = chain(sys.argv[1])
print((time.process_time() - start) / count, ids[-1])
