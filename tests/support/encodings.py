"""Debezium's envelope as Connect's converters for a Schema Registry write it."""

import base64
import io
import json

import fastavro
from google.protobuf import descriptor_pool, json_format, message_factory, wrappers_pb2
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto

_AVRO_TYPES = {int: "long", float: "double", bool: "boolean"}
_PROTOBUF_TYPES = {
    int: FieldDescriptorProto.TYPE_INT64,
    float: FieldDescriptorProto.TYPE_DOUBLE,
    bool: FieldDescriptorProto.TYPE_BOOL,
    str: FieldDescriptorProto.TYPE_STRING,
}


def framed(schema_id, body):
    return b"\0" + schema_id.to_bytes(4) + body


def _shape(event):
    """Both images have the row's type, though one may be null."""
    row = event.get("after") or event.get("before")
    return event | {"before": row, "after": row} if row else event


class Avro:
    kind = "AVRO"

    def __init__(self, example):
        self.schema = json.dumps(self._record("Envelope", _shape(json.loads(example))))
        self._parsed = fastavro.parse_schema(json.loads(self.schema))

    def encode(self, value):
        fastavro.schemaless_writer(body := io.BytesIO(), self._parsed, json.loads(value))
        return body.getvalue()

    def _record(self, name, example):
        def type_of(key, value):
            if isinstance(value, dict):
                return self._record(key.title(), value)
            return _AVRO_TYPES.get(type(value), "string")

        fields = [{"name": k, "type": ["null", type_of(k, v)]} for k, v in example.items()]
        return {"type": "record", "name": name, "fields": fields}


class Protobuf:
    """A column that the example leaves null gets a wrapper, as with `wrapper.for.nullables`."""

    kind = "PROTOBUF"

    def __init__(self, example):
        wrappers = wrappers_pb2.DESCRIPTOR
        file = FileDescriptorProto(name="e.proto", syntax="proto3", dependency=[wrappers.name])
        file.message_type.add(name="Key")  # So that the envelope needs a message index.
        self._describe(file.message_type.add(name="Envelope"), "", _shape(json.loads(example)))
        self.schema = base64.b64encode(file.SerializeToString()).decode()
        pool = descriptor_pool.DescriptorPool()
        pool.AddSerializedFile(wrappers.serialized_pb)
        pool.Add(file)
        self.type = message_factory.GetMessageClass(pool.FindMessageTypeByName("Envelope"))

    def message(self, value):
        return json_format.Parse(value, self.type())

    def encode(self, value):
        return b"\x02\x02" + self.message(value).SerializeToString()

    def _describe(self, message, outer, example):
        path = f"{outer}.{message.name}"
        for number, (key, value) in enumerate(example.items(), 1):
            own = message.field.add(name=key, number=number, label="LABEL_OPTIONAL")
            own.type = _PROTOBUF_TYPES.get(type(value), own.TYPE_MESSAGE)
            if isinstance(value, dict):
                self._describe(message.nested_type.add(name=key.title()), path, value)
                own.type_name = f"{path}.{key.title()}"
            elif value is None:
                own.type_name = ".google.protobuf.StringValue"


class JsonSchema:
    kind, schema = "JSON", '{"$schema": "http://json-schema.org/draft-07/schema#"}'

    def __init__(self, example):
        pass

    def encode(self, value):
        return value
