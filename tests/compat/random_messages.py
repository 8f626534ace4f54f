"""Usage: random_messages.py DIRECTORY COUNT

Compiles the test schemas into DIRECTORY, and prints a line of JSON for each of some seeded random
messages, with every form in which python3-protobuf and protoc write it.
"""

import base64
import importlib
import json
import math
import random
import struct
import subprocess
import sys
from pathlib import Path

from google.protobuf import json_format, text_format
from google.protobuf.descriptor import FieldDescriptor as Field

rng = random.Random(5)
RANGES = {
    Field.CPPTYPE_INT32: (-(2**31), 2**31 - 1),
    Field.CPPTYPE_INT64: (-(2**63), 2**63 - 1),
    Field.CPPTYPE_UINT32: (0, 2**32 - 1),
    Field.CPPTYPE_UINT64: (0, 2**64 - 1),
}


def protoc(*arguments, stdin=None):
    command = ["protoc", f"-I{Path(__file__).parent}", *arguments, "three.proto", "two.proto"]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout


def text(also=""):
    return "".join(
        rng.choices("ab '\"\\\n\t#{}\x7f\u00e9\u6587\U0001f600" + also, k=rng.randrange(6))
    )


def real(form):
    (value,) = struct.unpack(form, rng.randbytes(struct.calcsize(form)))
    # Python gives a subnormal float more digits than it needs.
    usual = [0.0, 1.0, 0.1, -2.5e-7, 1e21, math.inf, -math.inf, math.nan]
    return value if abs(value) > 1e-37 and rng.random() < 0.5 else rng.choice(usual)


def scalar(field):
    if field.cpp_type in RANGES:
        low, high = RANGES[field.cpp_type]
        return rng.choice([0, 1, low, high, rng.randint(low, high) >> rng.randrange(32)])
    if field.enum_type:
        return rng.choice(field.enum_type.values).number
    if field.type in (Field.TYPE_FLOAT, Field.TYPE_DOUBLE):
        return real("f" if field.type == Field.TYPE_FLOAT else "d")
    if field.type == Field.TYPE_BYTES:
        return rng.randbytes(rng.choice([0, 1, 2, 3, 200]))
    return rng.random() < 0.5 if field.type == Field.TYPE_BOOL else text("\0")


def anything():
    plain = [None, True, rng.random(), 3, text()]
    return rng.choice([*plain, plain, [], {}, {text(): plain, "x": {"y": None}}])


def fill_known(message, depth):
    name = message.DESCRIPTOR.name
    nanos = rng.choice([0, 5 * 10**8, 1000, rng.randrange(10**9)])
    if name == "Duration":
        message.FromNanoseconds(rng.choice([1, -1]) * (rng.choice([0, 10**15]) + nanos))
    elif name == "Timestamp":
        message.seconds, message.nanos = rng.randint(-62135596800, 253402300799), nanos
    elif name == "FieldMask":
        message.paths.extend(rng.sample(["a", "num_layers", "a.b_c"], rng.randrange(3)))
    elif name == "Any":
        message.Pack(fill(rng.choice(PACKED)(), depth + 1))
    elif name in ("Struct", "ListValue", "Value"):
        value = anything()
        json_format.ParseDict(
            {"Struct": {"k": value}, "ListValue": [value]}.get(name, value), message
        )
    else:
        message.value = scalar(message.DESCRIPTOR.fields[0])


def fill_map(entries, key_field, value_field, depth):
    key = text() if key_field.type == Field.TYPE_STRING else scalar(key_field)
    if value_field.message_type:
        fill(entries[key], depth + 1)
    else:
        entries[key] = scalar(value_field)


def fill(message, depth):
    message.SetInParent()
    if message.DESCRIPTOR.file.package == "google.protobuf":
        fill_known(message, depth)
        return message
    for field in message.DESCRIPTOR.fields:
        if rng.random() > 0.4 / (1 + depth) or depth > 3:
            continue
        value = getattr(message, field.name)
        repeated = field.label == Field.LABEL_REPEATED
        for _ in range(rng.randrange(4) if repeated else 1):
            if field.message_type and field.message_type.GetOptions().map_entry:
                fill_map(value, *field.message_type.fields, depth)
            elif field.message_type:
                fill(value.add() if repeated else value, depth + 1)
            elif repeated:
                value.append(scalar(field))
            else:
                setattr(message, field.name, scalar(field))
    return message


def show(message, *more_forms):
    binary = message.SerializeToString(deterministic=True)
    forms = [
        "base64:" + base64.b64encode(binary).decode(),
        json_format.MessageToDict(message),
        json_format.MessageToDict(message, use_integers_for_enums=True),
        text_format.MessageToString(message),
        text_format.MessageToString(
            message, as_one_line=True, pointy_brackets=True, use_short_repeated_primitives=True
        ),
        *more_forms,
    ]
    expected = json_format.MessageToDict(message, preserving_proto_field_name=True)
    print(json.dumps({"type": message.DESCRIPTOR.full_name, "expected": expected, "forms": forms}))


directory, count = sys.argv[1], int(sys.argv[2])
protoc(f"--python_out={directory}")
sys.path.insert(0, directory)
schema = importlib.import_module("three_pb2")
PACKED = [schema.Three, schema.Known, type(schema.Known().duration)]

batch = schema.Batch()
for _ in range(count):
    show(fill(batch.threes.add(), 0))
    show(fill(batch.knowns.add(), 0))
decoded = protoc("--decode=test.Batch", stdin=batch.SerializeToString())
encoded = protoc("--encode=test.Batch", stdin=text_format.MessageToBytes(batch))
show(batch, decoded.decode(), "base64:" + base64.b64encode(encoded).decode())
