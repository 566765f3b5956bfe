"""Gives public.t a layout as another engine would, and makes the partitioned table public.theirs of its first six rows."""

import os

from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table.sorting import NullOrder
from pyiceberg.transforms import BucketTransform, IdentityTransform

folder = os.environ["SERAC_DATA"]
catalog = SqlCatalog("serac", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}/warehouse")
table = catalog.load_table("public.t")
table.update_spec().add_field("id", BucketTransform(2)).commit()
table.update_sort_order().desc("id", IdentityTransform(), NullOrder.NULLS_FIRST).commit()

rows = table.scan(row_filter="id <= 6").to_arrow()
theirs = catalog.create_table("public.theirs", table.schema())
theirs.update_spec().add_identity("the kind").commit()
theirs.append(rows)
