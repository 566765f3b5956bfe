"""Plain DuckDB on the changed TPC-H rows in Parquet, as DuckDB itself writes it by default.

Takes the folder with the generator's CSV files. Prints the query texts as a line of JSON once it is ready,
and then answers each query on standard input, a JSON string, with a line that has its rows and its time.
"""

import json
import sys
import time
from importlib.resources import files
from pathlib import Path

import duckdb

HERE = Path(__file__).parent
OFFLINE = {"autoinstall_known_extensions": False}


def query_texts():
    extension = files("duckdb_extension_tpch") / "extensions" / f"v{duckdb.__version__}" / "tpch.duckdb_extension"
    with duckdb.connect(config=OFFLINE) as db:
        db.load_extension(str(extension))
        return [text for (text,) in db.execute("SELECT query FROM tpch_queries() ORDER BY query_nr").fetchall()]


def write_parquet(folder):
    with duckdb.connect(config=OFFLINE) as db:
        db.execute("SET enable_progress_bar = false")
        db.execute((HERE / "tables.sql").read_text())
        sources = list(folder.glob("*.csv"))
        for source in sources:
            db.execute(f"COPY {source.stem} FROM '{source}' (HEADER)")
        db.execute((HERE / "change.sql").read_text())
        for source in sources:
            db.execute(f"COPY {source.stem} TO '{source.with_suffix('.parquet')}'")


def answer_queries(folder):
    with duckdb.connect(config=OFFLINE) as db:
        db.execute("SET enable_progress_bar = false")
        for file in folder.glob("*.parquet"):
            db.execute(f"CREATE VIEW {file.stem} AS FROM '{file}'")
        print(json.dumps(query_texts()), flush=True)
        for line in sys.stdin:
            began = time.perf_counter_ns()
            rows = db.execute(json.loads(line)).fetchall()
            took = time.perf_counter_ns() - began
            print(json.dumps({"Rows": [[str(value) for value in row] for row in rows], "Took": took}), flush=True)


if __name__ == "__main__":
    write_parquet(Path(sys.argv[1]))
    answer_queries(Path(sys.argv[1]))
