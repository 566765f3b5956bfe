"""Reads replicas with Spark or DuckDB through the REST catalog, and has readback.py compare them with the publisher.

Usage: engines.py spark|duckdb TABLE…, or engines.py maintain TABLE, which has Spark compact a table of the Postgres CATALOG
and expire its snapshots. Spark also takes readback.py's "TABLE WHERE CONDITION".
"""

import json
import os
import sys
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlsplit

import duckdb
import pyarrow as pa
from pyspark.sql import SparkSession

import readback


def start_spark(catalog: dict[str, str]) -> SparkSession:
    settings = {
        "spark.master": "local[2]", "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1", "spark.sql.shuffle.partitions": "2",
        "spark.driver.extraClassPath": f"{sys.prefix}/jars/*", "spark.sql.session.timeZone": "UTC", "spark.sql.adaptive.enabled": "false",
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.serac": "org.apache.iceberg.spark.SparkCatalog",
    }
    return SparkSession.builder.config(map=settings | {f"spark.sql.catalog.serac.{k}": v for k, v in catalog.items()}).getOrCreate()


def read_with_spark(tables: list[str]) -> list[pa.Table]:
    spark = start_spark({"type": "rest", "uri": os.environ["REST_URI"], "credential": os.environ["REST_CREDENTIAL"],
                         "io-impl": "org.apache.iceberg.hadoop.HadoopFileIO"})
    listed, results = {row.tableName for row in spark.sql("SHOW TABLES IN serac.public").collect()}, []
    for table in tables:
        name, _, condition = table.partition(readback.WHERE)
        assert name in listed
        query = spark.sql(f"SELECT * FROM serac.public.{table}")
        results.append(query.toArrow())
        if condition:
            read = query._jdf.queryExecution().executedPlan().collectLeaves().head().metrics().apply("resultDataFiles").value()
            assert 0 < read < spark.table(f"serac.public.{name}.data_files").count(), f"{table} reads {read} files"
    return results


def read_with_duckdb(tables: list[str]) -> list[pa.Table]:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    for name in ("avro", "httpfs", "iceberg"):
        connection.load_extension(str(next(Path(str(files(f"duckdb_extension_{name}"))).rglob("*.duckdb_extension"))))
    role, _, password = os.environ["REST_CREDENTIAL"].partition(":")
    connection.execute(f"ATTACH '' AS serac (TYPE iceberg, ENDPOINT '{os.environ['REST_URI']}', CLIENT_ID '{role}', CLIENT_SECRET '{password}')")
    return [connection.sql(f"FROM serac.public.{table}").to_arrow_table() for table in tables]


def maintain(table: str) -> None:
    """A rewrite may lose to one of Serac's, and is then tried again."""
    address = urlsplit(json.loads(os.environ["CATALOG"])["uri"])
    spark = start_spark({"type": "jdbc", "uri": f"jdbc:postgresql://{address.hostname}:{address.port}{address.path}", "jdbc.schema-version": "V1",
                         "jdbc.user": str(address.username), "jdbc.password": str(address.password), "warehouse": os.environ["SERAC_DATA"]})
    options = "map('rewrite-all', 'true', 'partial-progress.enabled', 'true')"
    assert any(spark.sql(f"CALL serac.system.rewrite_data_files(table => 'public.{table}', options => {options})").collect()[0].rewritten_data_files_count
               for _ in range(10))
    spark.sql(f"CALL serac.system.expire_snapshots('public.{table}', TIMESTAMP '{datetime.now(UTC):%F %T}', 1)").collect()


def main() -> int:
    engine, *tables = sys.argv[1:]
    if engine == "maintain":
        maintain(*tables)
        return 0
    catalog, report = readback.open_catalog(""), list[str]()
    read = {"spark": read_with_spark, "duckdb": read_with_duckdb}[engine]
    equal = [readback.compare(catalog, table, ["--columns"], report, rows) for table, rows in zip(tables, read(tables), strict=True)]
    print("\n".join(report))
    return 0 if all(equal) else 1


sys.exit(main())
