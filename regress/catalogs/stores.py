"""Runs readback.py's comparison through Serac's REST catalog, with the storage credentials in STORE_PROPERTIES (JSON)."""

import json
import os
import sys

from pyiceberg.catalog.rest import RestCatalog

from readback import compare

catalog = RestCatalog("serac", uri=os.environ["REST_URI"], credential=os.environ["REST_CREDENTIAL"], **json.loads(os.environ["STORE_PROPERTIES"]))
report: list[str] = []
equal = [compare(catalog, table, [], report) for table in sys.argv[1:]]
print("\n".join(report))
sys.exit(0 if equal and all(equal) else 1)
