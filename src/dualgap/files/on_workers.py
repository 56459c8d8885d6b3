"""A Parquet table that the workers of a Dask cluster read, and that stays with them."""

import logging
import operator
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dualgap.core.arrays import Rows
from dualgap.core.errors import InputError, import_extra
from dualgap.files.parquet import Part, split_parquet
from dualgap.files.reader import Format, is_parquet
from dualgap.tables.dataset import Dataset
from dualgap.tables.encoder import Encoder
from dualgap.tables.schema import UNSEEN, Column
from dualgap.tables.table import MAX_CLASSES, Table
from dualgap.tables.training import MAX_ROWS_TO_SCORE

# Even with no dashboard, a scheduler serves HTTP: keep that on this machine, on any free port.
_LOCAL = {
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    "silence_logs": logging.ERROR,
}


@dataclass(frozen=True)
class RemoteTable:
    """The `parts` of a table, each of which some worker of `client` reads."""

    client: Any
    parts: list[Part]
    told: Format

    def __len__(self) -> int:
        return sum(part.rows for part in self.parts)

    def sample(self, targets: tuple[str, ...]) -> Table:
        """Return rows from all over the table, among them one of each class of the `targets`."""
        from dualgap.cluster.tasks import gather

        take = partial(_sample, self.told, targets, MAX_ROWS_TO_SCORE / len(self))
        return Table.join(gather(self.client, self.client.map(take, self.parts, pure=False)))

    def encoded(self, data: Dataset, encoder: Encoder) -> tuple[Any, list[Any]]:
        """Return Dask arrays of the features and targets of all rows, read as `data` was."""
        import dask
        import dask.array as da

        from dualgap.cluster.tasks import gather, upload

        targets = () if data.finds_anomalies else data.targets
        encode = upload(self.client, partial(_encode, self.told, data.features, encoder, targets))
        chunks = [
            self.client.submit(operator.call, encode, part, pure=False) for part in self.parts
        ]
        sizes = gather(self.client, self.client.map(_rows, chunks, pure=False))

        def stacked(k: int, example: Any) -> Any:
            shapes = ((size, *example.shape[1:]) for size in sizes)
            return da.concatenate(
                [
                    da.from_delayed(dask.delayed(chunk)[k], shape, meta=example)
                    for chunk, shape in zip(chunks, shapes, strict=True)
                    if shape[0]
                ]
            )

        examples = encoder.transform(data.X[:1]), *data.ys[: len(targets)]
        X, *ys = (stacked(k, example[:0]) for k, example in enumerate(examples))
        return X, ys or [None]


@contextmanager
def open_on_workers(path: Path, told: Format, scheduler: str) -> Iterator[RemoteTable]:
    """Yield the table in `path`. `scheduler` is an address, or "local" to start a cluster here."""
    if not is_parquet(path):
        raise InputError(f"--scheduler needs a Parquet file or a folder of them, not {path}.")
    distributed, parts = import_extra("distributed", "dask"), split_parquet(path)
    try:
        client = distributed.Client(**_LOCAL if scheduler == "local" else {"address": scheduler})
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {scheduler}: {error}.") from error
    with client:
        yield RemoteTable(client, parts, told)


def _read(part: Part, told: Format) -> Table:
    return replace(Table.join(list(part.batches(told.decimal))), date_order=told.date_order)


def _sample(told: Format, targets: tuple[str, ...], share: float, part: Part) -> Table:
    table = _read(part, told)
    chosen = np.random.default_rng(part.start).random(len(table)) < share
    for position in map(table.find, targets):
        texts, which = table.columns[position].distinct
        if len(texts) <= MAX_CLASSES:
            chosen[np.unique(which, return_index=True)[1]] = True
    return table.select(chosen)


def _encode(
    told: Format, features: Any, encoder: Encoder, targets: tuple[Column, ...], part: Part
) -> tuple[Rows, ...]:
    """Return the features and each target, of the rows that have all targets."""
    table = _read(part, told)
    ys, present = [], np.ones(len(table), bool)
    for target in targets:
        ys.append(y := target.read(table, target.position))
        present &= target.is_present(y)
        if target.categories and (y == UNSEEN).any():
            cause = "is a class that the sample of rows lacks."
            raise table.fault(int((y == UNSEEN).argmax()), target.position, cause)
    return encoder.transform(features.read(table.select(present))), *(y[present] for y in ys)


def _rows(chunk: tuple[Rows, ...]) -> int:
    return chunk[0].shape[0]
