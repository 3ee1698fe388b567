"""What is stored cannot change by accident.

`schemas.txt` has the stored shape of each version of each part. A shape that is there never
changes: give the part an upgrade, which raises its version, and add the new shape with

    .venv/bin/python -m tests.exporter.storage.test_schemas
"""

import re
from pathlib import Path

import pytest
from msgspec import Struct, field
from msgspec import inspect as types

from exporter.core.state import LedgerState
from exporter.storage.archive_entries import ENTRY_PARTS
from exporter.storage.database import FORMAT_VERSION
from exporter.storage.parts import Part, Stored
from exporter.storage.schemas import BLOCK, LEDGER_PARTS
from tests.exporter.storage.cases import FEATURE_PARTS
from tlsync.report import Report

GOLDEN = Path(__file__).with_name("schemas.txt")
PARTS = (*LEDGER_PARTS, *FEATURE_PARTS.values(), *ENTRY_PARTS.values(), BLOCK)
RECORDS = (types.StructType, types.NamedTupleType, types.DataclassType)
each_part = pytest.mark.parametrize("part", PARTS, ids=lambda part: part.name)


def split(kind):
    """A type's name and the types that it is made of. An enum is what it is stored as."""
    match kind:
        case types.Metadata():
            return split(kind.type)
        case types.EnumType():
            return split(types.type_info(type(next(iter(kind.cls)).value)))
        case types.LiteralType():
            return split(types.type_info(type(kind.values[0])))
        case types.UnionType():
            return "union", kind.types
        case types.DictType():
            return "dict", (kind.key_type, kind.value_type)
        case types.TupleType():
            return "tuple", kind.item_types
        case types.NamedTupleType():
            return "tuple", tuple(each.type for each in kind.fields)
        case types.ListType() | types.VarTupleType():
            return "list", (kind.item_type,)
        case types.SetType() | types.FrozenSetType():
            return "set", (kind.item_type,)
    return type(kind).__name__.removesuffix("Type").lower(), ()


def mismatches(live, stored, path):
    """Yields each place where the code's type and its schema disagree."""
    if isinstance(live, RECORDS) and isinstance(stored, RECORDS):
        ours, theirs = ({each.name: each.type for each in kind.fields} for kind in (live, stored))
        yield from (f"{path}.{name} is not stored" for name in ours if name not in theirs)
        yield from (f"{path}.{name} is only stored" for name in theirs if name not in ours)
        for name in filter(theirs.__contains__, ours):
            yield from mismatches(ours[name], theirs[name], f"{path}.{name}")
        return
    (name, inner), (stored_name, stored_inner) = split(live), split(stored)
    if (name, len(inner)) != (stored_name, len(stored_inner)):
        yield f"{path} is {name}, but is stored as {stored_name}"
        return
    for pair in zip(inner, stored_inner, strict=True):
        yield from mismatches(*pair, path)


def mismatches_of(part):
    return list(mismatches(types.type_info(part.type), types.type_info(part.schema), part.name))


def parts_of(kind):
    return [each.type for each in kind.fields] if isinstance(kind, RECORDS) else split(kind)[1]


def records_in(kind):
    if isinstance(kind, RECORDS):
        yield kind
    for each in parts_of(kind):
        yield from records_in(each)


def shape(part):
    """One line a record, numbered in the order of first use, so that no class name is in it."""
    records = {each.cls: each for each in records_in(types.type_info(part.schema))}

    def text(kind):
        if isinstance(kind, RECORDS):
            return f"#{list(records).index(kind.cls) + 1}"
        name, inner = split(kind)
        if name == "union":
            return "|".join(map(text, inner))
        return f"{name}[{','.join(map(text, inner))}]" if inner else name

    lines = [text(types.type_info(part.schema))]
    for record in records.values():
        fields = " ".join(f"{each.encode_name}:{text(each.type)}" for each in record.fields)
        is_tuple = not isinstance(record, types.StructType) or record.array_like
        lines.append(f"{text(record)} {'tuple' if is_tuple else 'map'} {fields}")
    return "\n".join([*lines, *sorted(set(enum_values(types.type_info(part.type))))])


def enum_values(kind):
    """A schema has these as text, so only the code's own type can say which are stored."""
    if isinstance(kind, types.EnumType):
        yield "enum " + " ".join(sorted(str(member.value) for member in kind.cls))
    elif isinstance(kind, types.LiteralType):
        yield "enum " + " ".join(sorted(map(str, kind.values)))
    for each in parts_of(kind):
        yield from enum_values(each)


def title(part):
    if part is BLOCK:
        return f"{part.name}, format {FORMAT_VERSION}"
    return f"{part.name}, version {part.version}"


def golden_shapes():
    return dict(re.findall(r"(?s)## (.*?)\n(.*?)\n\n", GOLDEN.read_text() + "\n"))


@each_part
def test_every_field_of_the_code_is_stored_with_its_type(part):
    """A field with a default would otherwise be reset by each restart, and nothing would fail."""
    assert mismatches_of(part) == []


@each_part
def test_a_schema_does_not_change_without_a_new_version(part):
    assert shape(part) == golden_shapes().get(title(part)), __doc__


@each_part
def test_a_schema_takes_no_default_and_no_unknown_field(part):
    posted = {each.cls for each in records_in(types.type_info(Report))}  # A released format.
    for record in records_in(types.type_info(part.schema)):
        assert record.forbid_unknown_fields, record.cls
        if record.cls not in posted:
            assert issubclass(record.cls, Stored)
            assert [each.name for each in record.fields if not each.required] == []


def test_each_field_of_a_ledger_is_a_part_and_no_name_is_used_twice():
    assert LedgerState.__struct_fields__ == tuple(part.name for part in LEDGER_PARTS)
    assert list(FEATURE_PARTS) == [part.name for part in FEATURE_PARTS.values()]
    assert len({part.name for part in PARTS}) == len(PARTS)


class StoredTotal(Stored):
    total: int
    at: float


def test_a_renamed_or_retyped_field_is_found():
    class Changed(Struct):
        count: int = 0
        at: int = 0

    assert mismatches_of(Part("part", dict[str, StoredTotal], dict[str, Changed])) == [
        "part.count is not stored",
        "part.total is only stored",
        "part.at is int, but is stored as float",
    ]


def test_a_rename_that_keeps_the_stored_key_changes_nothing_stored():
    class Renamed(Struct):
        count: int
        at: float

    class StoredRenamed(Stored):
        count: int = field(name="total")
        at: float

    old, new = Part("part", StoredTotal, StoredTotal), Part("part", StoredRenamed, Renamed)

    assert mismatches_of(new) == []
    assert shape(new) == shape(old)
    assert new.decode(old.encode(StoredTotal(3, 1.5))) == Renamed(3, 1.5)


if __name__ == "__main__":
    known = golden_shapes()
    with GOLDEN.open("a") as golden:
        golden.writelines(f"\n## {title(p)}\n{shape(p)}\n" for p in PARTS if title(p) not in known)
