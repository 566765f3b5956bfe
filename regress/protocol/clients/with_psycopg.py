"""Prints what psycopg 3 gets from the server at DATABASE_URL."""

import datetime
import decimal
import os
import threading

import psycopg
from psycopg.types import TypeInfo

QUERY = "SELECT * FROM shop.orders WHERE id = ANY (%s) AND coalesce(total, 0) < %b AND coalesce(due, %s) > %b ORDER BY id"
ARGUMENTS = ([1, 2], decimal.Decimal("99.5"), datetime.date(2030, 1, 1), datetime.datetime(2020, 1, 1))

with psycopg.connect(os.environ["DATABASE_URL"]) as conn:
    for binary in (False, True):
        for prepare in (False, True):
            cursor = conn.execute(QUERY, ARGUMENTS, binary=binary, prepare=prepare)
            print(cursor.description, cursor.fetchall())
    for name in ("int8", "numeric", "text", "no_such_type"):
        print(TypeInfo.fetch(conn, name))

    with conn.pipeline():
        conn.cursor().executemany("INSERT INTO notes (id, author) VALUES (%s, %s)", [(1, "a"), (2, "b")])
    with conn.cursor().copy("COPY notes FROM STDIN") as copy:
        copy.write_row((3, "tab\tbed", None))
    with conn.cursor("pages") as cursor:
        cursor.itersize = 2
        print(list(cursor.execute("SELECT * FROM notes WHERE id > %s ORDER BY id", (0,))))
    conn.rollback()

    for sql in ("SELECT 1 / (id - 1) FROM shop.orders", os.environ["ENDLESS"]):
        timer = threading.Timer(1, conn.cancel_safe)
        timer.start()
        try:
            print(conn.execute(sql).fetchall())
        except psycopg.Error as error:
            print(error.sqlstate)
        timer.cancel()
        conn.rollback()
