"""Replays a change log as PyIceberg reads it, and compares the outcome with the replica. readback.py calls it for --replay.

The keys come from the publisher: from its table `keys` (relation, since, names) if it has one, and else from its catalog.
"""

import json
import struct
from collections import Counter, defaultdict
from datetime import date
from decimal import Decimal

from pyiceberg.catalog import Catalog
from pyiceberg.table import Table
from pyiceberg.types import IcebergType, ListType

from readback import MICROS_PER_DAY, ask, copy_field, plain, published, quote

DAYS_PER_400_YEARS = 146097
CURRENT_KEY = """SELECT '0/0'::pg_lsn AS since, ARRAY(SELECT attname::text FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
    WHERE indrelid = c.oid AND indimmediate AND CASE relreplident WHEN 'i' THEN indisreplident ELSE indisprimary END) AS names FROM pg_class c WHERE oid = {}"""


def days(text: str) -> int:
    year, month, day = map(int, text.rsplit("-", 2))
    return (date(2000 + year % 400, month, day) - date(1970, 1, 1)).days + (year // 400 - 5) * DAYS_PER_400_YEARS


def micros(text: str) -> int:
    hours, minutes, seconds = text.rstrip("Z").split(":")
    return (int(hours) * 60 + int(minutes)) * 60_000_000 + int(Decimal(seconds) * 1_000_000)


def from_json(kind: IcebergType, value):
    """A value of _old_key, as it would be read from a column."""
    if isinstance(kind, ListType) and value is not None:
        return [from_json(kind.element_type, element) for element in value]
    if not isinstance(value, str):
        return value
    match str(kind).partition("(")[0]:
        case "float":
            return struct.unpack("f", struct.pack("f", float(value)))[0]
        case "double":
            return float(value)
        case "decimal":
            return Decimal(value)
        case "date":
            return days(value)
        case "time":
            return micros(value)
        case "timestamp" | "timestamptz":
            return days(value.split("T")[0]) * MICROS_PER_DAY + micros(value.split("T")[1])
        case "uuid" | "binary":
            return bytes.fromhex(value.replace("-", "").removeprefix("\\x"))
    return value


def read(table: Table, names: list[str]) -> list[tuple]:
    stored = table.scan().to_arrow()
    return list(zip(*(stored[name].cast(plain(stored[name].type)).to_pylist() for name in names)))


def keys_of(relation: str) -> list[tuple[int, list[str]]]:
    literal = "'" + relation.replace("'", "''") + "'::regclass"
    recorded = ask("SELECT to_regclass('keys') IS NOT NULL").strip() == "t"
    query = f"SELECT * FROM keys WHERE relation = {literal}" if recorded else CURRENT_KEY.format(literal)
    return json.loads(ask(f"SELECT json_agg(json_build_array(since - '0/0', names) ORDER BY since) FROM ({query}) k"))


def check(catalog: Catalog, name: str, report: list[str], lenient: bool) -> bool:
    """A lenient replay takes changes to rows that the log lacks, as the source sends after a migration that adds rows."""
    namespace, _, table = name.partition(".") if "." in name else ("public", "", name)
    relation = quote(namespace) + "." + quote(table)
    log, names, keys = catalog.load_table((namespace, table + "__changes")), published(relation)[1], keys_of(relation)
    fields = [log.schema().find_field(name) for name in names]
    changes = sorted(read(log, ["_sequence", "_op", "_position", "_old_key", *names]), key=lambda change: change[0])
    for number, (earlier, change) in enumerate(zip(changes[:1] + changes, changes), 1):
        if change[0] != number or change[2] < earlier[2]:
            report.append(f"{name}: the log has a gap or a repeat, or is out of order: {change[:3]} follows {earlier[:3]}")
            return False
    # _old_key has the names of its time.
    schemas = sorted((int(s.summary["serac.last-sequence"]), s.sequence_number, s.schema_id) for s in log.snapshots() if s.summary["serac.last-sequence"])

    def spelled(values) -> tuple:
        return tuple(copy_field(field.field_type, value) for field, value in zip(fields, values))

    def old_row(sequence: int, old_key: str) -> tuple:
        then = log.schemas()[next(schema for last, _, schema in schemas if last >= sequence)]
        values = {then.find_field(name).field_id: value for name, value in json.loads(old_key).items()}
        return spelled(from_json(field.field_type, values.get(field.field_id)) for field in fields)

    def identify(row: tuple) -> tuple:
        return tuple(row[names.index(column)] for column in key) or row

    rows, key = defaultdict(list), []
    # What came before the last truncate may be of another table, with other keys.
    start = max((change[0] for change in changes if change[1] == "truncate"), default=0)
    for sequence, operation, position, old_key, *values in changes[start:]:
        at = int(position.replace("/", ""), 16)
        if operation != "copy" and key != (now := [columns for since, columns in keys if since <= at][-1]):
            key, earlier, rows = now, rows, defaultdict(list)
            for row in (row for alike in earlier.values() for row in alike):
                rows[identify(row)].append(row)
        row = spelled(values)
        if operation in ("update", "delete"):
            if alike := rows[identify(old_row(sequence, old_key) if old_key else row)]:
                alike.pop()
            elif not lenient:
                report.append(f"{name}: {operation} {sequence} finds no row: {old_key or row}")
                return False
        if operation != "delete":
            if lenient and key and operation != "copy":
                rows[identify(row)].clear()
            rows[identify(row)].append(row)
    replayed = Counter(row for alike in rows.values() for row in alike)
    stored = Counter(map(spelled, read(catalog.load_table((namespace, table)), names)))
    differences = [f"{kind} {str(row)[:300]}" for kind, only in (("missing", stored - replayed), ("extra", replayed - stored)) for row in list(only)[:5]]
    report.append(f"{name}: {len(changes)} changes replayed, " + ("\n".join(["different", *differences]) if differences else "equal"))
    return not differences
