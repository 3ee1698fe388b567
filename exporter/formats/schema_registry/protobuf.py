"""Reads Protobuf by its descriptors, into the values that Connect's JSON would hold."""

from base64 import b64decode
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import msgspec
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import Message

from exporter.formats.schema_registry import Reader
from tlsync import debezium
from tlsync.change import Skimmed

# The packages that hold the files which a registry takes for granted.
_BUILT_IN = {
    "google/protobuf/": "google.protobuf.",
    "google/type/": "google.type.",
    "confluent/": "confluent_kafka.schema_registry.confluent.",
}


def is_built_in(file: str) -> bool:
    return file.startswith(tuple(_BUILT_IN))


def reader(schemas: Mapping[str, str]) -> Reader:
    """The last of the schemas is the writer's."""
    pool = descriptor_pool.DescriptorPool()
    for name, text in schemas.items():
        file = descriptor_pb2.FileDescriptorProto.FromString(b64decode(text, validate=True))
        file.name = name
        _add(pool, file)
    types, messages = file.message_type, pool.FindFileByName(name).message_types_by_name

    def parse(body: bytes) -> Any:
        (first, *path), start = _message_indexes(body)
        descriptor = messages[types[first].name]
        for index in path:
            descriptor = descriptor.nested_types[index]
        return message_factory.GetMessageClass(descriptor).FromString(body[start:])

    def skim(body: bytes) -> Skimmed | None:
        event = parse(body)
        source = {field.name: _plain(value) for field, value in event.source.ListFields()}
        return debezium.skim(msgspec.json.encode({"source": source, "op": _plain(event.op)}))

    return Reader(lambda body: msgspec.json.encode(_plain(parse(body))), skim)


def _add(pool: descriptor_pool.DescriptorPool, file: descriptor_pb2.FileDescriptorProto) -> None:
    for name in filter(is_built_in, file.dependency):
        folder = next(each for each in _BUILT_IN if name.startswith(each))
        module = name.removeprefix(folder).removesuffix(".proto").replace("/", ".")
        serialized = import_module(f"{_BUILT_IN[folder]}{module}_pb2").DESCRIPTOR.serialized_pb
        built_in = descriptor_pb2.FileDescriptorProto.FromString(serialized)
        built_in.name = name
        _add(pool, built_in)
    pool.Add(file)


def _message_indexes(body: bytes) -> tuple[list[int], int]:
    """Which of the file's messages it is, and where that begins. No indexes mean the first."""
    numbers, end = list[int](), 0
    while not numbers or len(numbers) <= numbers[0]:
        start = end
        while body[end] & 0x80:
            end += 1
        end += 1
        zigzag = sum((byte & 0x7F) << 7 * n for n, byte in enumerate(body[start:end][:5]))
        numbers.append(zigzag >> 1)
    return numbers[1:] or [0], end


def _plain(value: Any) -> Any:
    """Unlike MessageToDict it keeps numbers, and every field: a null is no dropped column."""
    if isinstance(value, (str, int, float, bytes)):
        return value
    if isinstance(value, Message):
        given = {field.name: _plain(each) for field, each in value.ListFields()}
        if value.DESCRIPTOR.file.name == "google/protobuf/wrappers.proto":
            return value.value  # type: ignore[attr-defined]
        unset = {
            f.name: None if f.has_presence else f.default_value for f in value.DESCRIPTOR.fields
        }
        return unset | given
    if isinstance(value, Mapping):
        return sorted((key, _plain(each)) for key, each in value.items())
    return list(map(_plain, value))
