"""Prints what PyIceberg can see and do in the REST catalog at REST_URI, as REST_CREDENTIAL."""

import os
from collections.abc import Callable

from pyiceberg.catalog.rest import RestCatalog


def outcome(attempt: Callable[[], object]) -> str:
    try:
        attempt()
    except Exception as error:
        return type(error).__name__
    return "done"


catalog = RestCatalog("serac", uri=os.environ["REST_URI"], credential=os.environ["REST_CREDENTIAL"])
for namespace in catalog.list_namespaces():
    print(f"{namespace[0]}: {[name for _, name in catalog.list_tables(namespace)]}")
for table in ("public.secret", "public.heap", "hidden.t"):
    print(f"load {table}: {outcome(lambda: catalog.load_table(table))}")
print("list hidden:", outcome(lambda: catalog.list_tables("hidden")))
print("exists:", *map(catalog.table_exists, ("public.t", "public.secret")), *map(catalog.namespace_exists, ("public", "hidden")))
print("commit:", outcome(lambda: catalog.load_table("public.t").transaction().set_properties(a="b").commit_transaction()))
