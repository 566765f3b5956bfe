"""Reads replicas with PyIceberg and compares them with the publisher's tables, value by value.

Usage: readback.py [FLAG]… TABLE[=EXPECTED]…, where TABLE is schema.name, or a name in public. EXPECTED
is the publisher's relation that holds the right rows, if that is not what the publication `pub` has of the table.
"TABLE WHERE CONDITION" compares only some rows, for which PyIceberg must be able to skip a file.
--schema prints the fields. --columns wants just the published columns, in order, and --more-columns lets others pass.
--replay also wants each table's change log to give its rows. With --lenient, a change there may name a row that the log lacks.
With --serve, each line of input is a JSON pair of an environment and such arguments, and gets its report as a JSON line.

The rows go back into a temporary table on the publisher, so that Postgres's own input functions and
comparisons judge them, and no code of Serac's does. PUBLISHER, SERAC_DATA and S3_ENDPOINT say where to look,
or REST_URI and REST_CREDENTIAL in place of the last two. CATALOG has PyIceberg's properties for another catalog, as JSON.
"""

import json
import os
import subprocess
import sys

import pyarrow as pa
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.types import IcebergType, ListType

WHERE = " WHERE "
JULIAN_1970 = 2440588
MICROS_PER_DAY = 86_400_000_000
POSTGRES_TYPES = {"long": "int8", "float": "float4", "double": "float8", "string": "text", "binary": "bytea"}
ENDS = {"infinity": "9999-12-31 23:59:59.999999", "-infinity": "0001-01-01"}
NEAREST = {"date": ENDS, "timestamp": ENDS, "timestamptz": ENDS, "time": {"24:00": "23:59:59.999999"}}
SETTINGS = ("-c datestyle=ISO -c intervalstyle=postgres -c timezone=UTC -c extra_float_digits=3 -c bytea_output=hex "
            "-c lc_monetary=C -c client_encoding=UTF8 -c standard_conforming_strings=on")


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def postgres_type(kind: IcebergType) -> str:
    if isinstance(kind, ListType):
        return postgres_type(kind.element_type) + "[]"
    return POSTGRES_TYPES.get(str(kind), str(kind))


def source_value(kind: IcebergType, column: str) -> str:
    """SQL for what Iceberg should hold. A string is the type's output, which a cast to text is not always."""
    if isinstance(kind, ListType):
        elements = f"SELECT {source_value(kind.element_type, 'u.e')} FROM (SELECT unnest({column}) AS e) u"
        return f"CASE WHEN {column} IS NOT NULL THEN ARRAY({elements}) END"
    if str(kind) == "string":
        return f"CASE WHEN num_nonnulls({column}) = 1 THEN concat({column}) END"
    cast = f"{column}::{postgres_type(kind)}"
    if str(kind).startswith("decimal"):
        return f"CASE WHEN {column} = {cast} THEN nullif({cast}, 'NaN') END"
    if nearest := NEAREST.get(str(kind)):
        return "CASE " + cast + "".join(f" WHEN '{value}' THEN '{stored}'" for value, stored in nearest.items()) + f" ELSE {cast} END"
    return cast


def plain(arrow: pa.DataType) -> pa.DataType:
    """Python's dates end with the year 9999, so times are read as numbers."""
    if pa.types.is_list(arrow) or pa.types.is_large_list(arrow):
        return pa.large_list(plain(arrow.value_type))
    if pa.types.is_temporal(arrow):
        return pa.int32() if arrow.bit_width == 32 else pa.int64()
    return getattr(arrow, "storage_type", arrow)


def clock(micros: int) -> str:
    seconds, fraction = divmod(micros, 1_000_000)
    return f"{seconds // 3600}:{seconds // 60 % 60}:{seconds % 60}.{fraction:06}"


def spell(kind: IcebergType, value: object) -> str:
    if isinstance(kind, ListType) and isinstance(value, list):
        texts = (None if v is None else spell(kind.element_type, v) for v in value)
        return "{" + ",".join("NULL" if t is None else '"' + t.replace("\\", "\\\\").replace('"', '\\"') + '"' for t in texts) + "}"
    match str(kind), value:
        case "date", int(days):
            return f"J{JULIAN_1970 + days}"
        case "time", int(micros):
            return clock(micros)
        case "timestamp" | "timestamptz", int(micros):
            return f"J{JULIAN_1970 + micros // MICROS_PER_DAY} {clock(micros % MICROS_PER_DAY)}"
        case "binary", bytes(content):
            return "\\x" + content.hex()
        case "uuid", bytes(content):
            return content.hex()
    return str(value)


def copy_field(kind: IcebergType, value: object) -> str:
    if value is None:
        return "\\N"
    return spell(kind, value).replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r").replace("\t", "\\t")


def ask(script: str) -> str:
    return subprocess.run(["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", os.environ["PUBLISHER"]], input=script.encode(),
                          stdout=subprocess.PIPE, check=True, env=os.environ | {"PGOPTIONS": SETTINGS}).stdout.decode()


def published(relation: str) -> tuple[str, list[str] | None]:
    """A query of the rows that `pub` has of a table, and its columns. Those are None if it is not published."""
    literal = "'" + relation.replace("'", "''") + "'::regclass"
    partitioned, entry, plain_columns = json.loads(ask(f"""SELECT json_build_array(relkind = 'p',
        (SELECT to_jsonb(p) FROM pg_publication_tables p WHERE pubname = 'pub' AND format('%I.%I', schemaname, tablename)::regclass = c.oid),
        ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum))
        FROM pg_class c WHERE oid = {literal}"""))
    query = f"SELECT * FROM {'' if partitioned else 'ONLY '}{relation} WHERE {(entry or {}).get('rowfilter') or 'true'}"
    return query, entry and entry.get("attnames", plain_columns)


def compare(catalog: Catalog, argument: str, flags: list[str], report: list[str], stored: pa.Table | None = None) -> bool:
    """The stored rows are those that PyIceberg reads, unless another engine has."""
    argument, _, condition = argument.partition(WHERE)
    name, _, expected = argument.partition("=")
    namespace, _, table = name.partition(".") if "." in name else ("public", "", name)
    replica = catalog.load_table((namespace, table))
    fields = replica.schema().fields
    for field in fields if "--schema" in flags else []:
        key = " identifier" if field.field_id in replica.schema().identifier_field_ids else ""
        report.append(f"  {field.name} {field.field_type}{' required' if field.required else ''}{key}")
    rows, names = published(expected or quote(namespace) + "." + quote(table))
    if "--more-columns" in flags:
        fields = tuple(replica.schema().find_field(name) for name in names or [])
    if "--columns" in flags and [f.name for f in fields] != names:
        report.append(f"{name}: has the columns {[f.name for f in fields]}, not {names}")
        return False
    if condition:
        rows = f"SELECT * FROM ({rows}) r WHERE {condition}"
    if stored is None:
        scan = replica.scan(row_filter=condition or "true")
        if condition and len(list(scan.plan_files())) == len(list(replica.scan().plan_files())):
            report.append(f"{name}: no file is skipped for {condition}")
            return False
        stored = scan.to_arrow()
    columns = [column.cast(plain(column.type)).to_pylist() for column in (stored[f.name] for f in fields)]
    lines = ("\t".join(copy_field(f.field_type, value) for f, value in zip(fields, row)) + "\n" for row in zip(*columns))
    values = ", ".join(source_value(f.field_type, "s." + quote(f.name)) for f in fields)
    script = f"""
        CREATE TEMP TABLE read_back ({", ".join(f"{quote(f.name)} {postgres_type(f.field_type)}" for f in fields)});
        COPY read_back FROM STDIN;\n{"".join(lines)}\\.
        WITH found AS (SELECT ROW(r.*)::text AS line FROM read_back r),
            wanted AS (SELECT ROW({values})::text AS line FROM ({rows}) s)
        (SELECT 'missing ' || left(line, 300) FROM (TABLE wanted EXCEPT ALL TABLE found) d ORDER BY 1 LIMIT 5) UNION ALL
        (SELECT 'extra ' || left(line, 300) FROM (TABLE found EXCEPT ALL TABLE wanted) d ORDER BY 1 LIMIT 5);"""
    differences = ask(script)
    report.append(f"{name}: {len(columns[0])} rows, " + (f"different\n{differences.rstrip()}" if differences else "equal"))
    return not differences


def open_catalog(folder: str) -> Catalog:
    if uri := os.environ.get("REST_URI"):
        return RestCatalog("serac", uri=uri, credential=os.environ["REST_CREDENTIAL"])
    s3 = {"s3.endpoint": endpoint, "s3.region": "us-east-1"} if (endpoint := os.environ.get("S3_ENDPOINT")) else {}
    if properties := os.environ.get("CATALOG"):
        return load_catalog("serac", **json.loads(properties), **s3)
    return SqlCatalog("serac", uri=f"sqlite:///{folder}/catalog.db", init_catalog_tables="false", **s3)


def compare_all(arguments: list[str]) -> tuple[bool, str]:
    catalog = open_catalog(os.environ["SERAC_DATA"])
    flags = [argument for argument in arguments if argument.startswith("--")]
    report: list[str] = []
    equal = [compare(catalog, argument, flags, report) for argument in arguments if argument not in flags]
    if "--replay" in flags:
        import replay
        equal += [replay.check(catalog, argument, report, "--lenient" in flags) for argument in arguments if argument not in flags]
    catalog.close()
    return bool(equal) and all(equal), "\n".join(report)


def main() -> int:
    if sys.argv[1:] == ["--serve"]:
        for line in sys.stdin:
            variables, arguments = json.loads(line)
            os.environ.clear()
            os.environ.update(variable.split("=", 1) for variable in variables)
            equal, report = compare_all(arguments)
            print(json.dumps({"equal": equal, "report": report}), flush=True)
        return 0
    equal, report = compare_all(sys.argv[1:])
    print(report)
    return 0 if equal else 1


if __name__ == "__main__":
    sys.exit(main())
