"""The steps of `dualgap train`: read, fit, score and explain."""

import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from dualgap.cli import summary
from dualgap.cli.estimators import choose_estimators
from dualgap.core.errors import InputError
from dualgap.files.reader import Format, read_dataset
from dualgap.tables.base_model import BaseTableModel
from dualgap.tables.dataset import Dataset, Roles, prepare
from dualgap.tables.metrics import check_metric
from dualgap.tables.training import Recipe


class Trained(NamedTuple):
    """A model, the rows on this machine that it learned from, and the summary of `--json`."""

    model: BaseTableModel
    data: Dataset
    summary: dict[str, Any]


@dataclass(frozen=True)
class Request:
    """What the user asks of `dualgap train`."""

    file: Path
    told: Format
    roles: Roles
    model: str | None
    parameters: dict[str, Any]
    tune: bool
    metric: str | None
    seed: int
    scheduler: str | None

    def train(self, tell: Callable[[str], None]) -> Trained:
        """Return the model of the file, and `tell` each step as it starts."""
        with self._remote_table() as remote:
            data = self._read(remote)
            if self.metric:
                for target in data.targets:
                    check_metric(self.metric, target)
            estimators = choose_estimators(data, self.model, self.parameters, self.seed, self.tune)
            recipe = Recipe(estimators, self.tune, self.metric, self.seed)
            tell("Fitting all rows")
            try:
                model = recipe.fit(data, None if remote is None else remote.encoded)
                with warnings.catch_warnings(action="ignore"):  # the fit above has given them
                    held_out = recipe.evaluate(data, tell)
            except ValueError as error:  # scikit-learn's checks raise no error of ours
                cause = " ".join(str(error).strip().splitlines()[:2])
                raise InputError(f"Cannot fit {self.file}: {cause}") from error
        found = summary.of_training(data, model, recipe, held_out)
        if remote is not None:
            found["read"]["rows"] = len(remote)
        return Trained(model, data, found)

    def _remote_table(self) -> Any:
        if self.scheduler is None:
            return nullcontext()
        from dualgap.files.on_workers import open_on_workers

        return open_on_workers(self.file, self.told, self.scheduler)

    def _read(self, remote: Any) -> Dataset:
        if remote is None:
            return read_dataset(self.file, self.told, self.roles)
        table = remote.sample(tuple(self.roles.targets))
        note = (
            f"The workers fitted all rows. The columns' statistics, the counts above, any tuning "
            f"and the scores come from a sample of {len(table):,}."
        )
        return prepare(replace(table, notes=(note,) * (len(table) < len(remote))), self.roles)
