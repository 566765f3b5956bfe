"""Compacts the table public.t as another engine would: its rows in another order, and the old deletes left dangling."""

import os

from pyiceberg.io.pyarrow import _dataframe_to_data_files
from pyiceberg.table.snapshots import Operation, Summary
from pyiceberg.table.update.snapshot import _OverwriteFiles
from pyiceberg.typedef import EMPTY_DICT

import readback


class Rewrite(_OverwriteFiles):
    """PyIceberg has no compaction of its own, and this overwrite differs from one only in its name."""

    def _summary(self, snapshot_properties: dict[str, str] = EMPTY_DICT) -> Summary:
        return Summary(Operation.REPLACE, **super()._summary(snapshot_properties).additional_properties)


table = readback.open_catalog(os.environ["SERAC_DATA"]).load_table("public.t")
rows = table.scan().to_arrow().sort_by([("id", "descending")])
with table.transaction() as transaction, Rewrite(Operation.OVERWRITE, transaction, table.io) as rewrite:
    for task in table.scan().plan_files():
        rewrite.delete_data_file(task.file)
    for data_file in _dataframe_to_data_files(table.metadata, rows, table.io):
        rewrite.append_data_file(data_file)
