"""Reads replicas with PyIceberg. Each line of input is a JSON list of a data folder, a namespace and a table, and gets a
JSON line with its fields and rows. Times are days or microseconds since 1970, and strings and bytes are in hex.
"""

import decimal
import json
import sys

from readback import open_catalog, plain


def spell(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case str(text):
            return text.encode().hex()
        case bytes(content):
            return content.hex()
        case decimal.Decimal():
            return format(value, "f")
    return repr(value)


for line in sys.stdin:
    folder, namespace, name = json.loads(line)
    catalog = open_catalog(folder)
    table = catalog.load_table((namespace, name))
    stored = table.scan().to_arrow()
    columns = [[spell(value) for value in column.cast(plain(column.type)).to_pylist()] for column in stored.columns]
    fields = [{"name": f.name, "type": str(f.field_type), "id": f.field_id, "required": f.required} for f in table.schema().fields]
    catalog.close()
    print(json.dumps({"fields": fields, "rows": list(zip(*columns))}), flush=True)
