"""`train --scheduler`."""

import json

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

import dualgap
from dualgap.files import on_workers, parquet

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": rng.normal(size=600),
        "site": rng.choice(["north", "south", None], 600),
        "note": [" ".join(rng.choice([*"abcdefgh"], 4).repeat(2)) * 2 for _ in range(600)],
    }
)
TABLE["size"] = TABLE.x + (TABLE.site == "north") + rng.normal(size=600) / 4
TABLE["kind"] = np.where(TABLE["size"] > 0.3, "large", "small")
TABLE.loc[100:205, ["size", "kind"]] = None  # a whole part has no target
TABLE.loc[555, "kind"] = "rare"


@pytest.fixture(scope="module")
def address():
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(processes=False, protocol="tcp", host="127.0.0.1", **settings) as cluster:
        yield cluster.scheduler_address


@pytest.fixture(autouse=True)
def parts(run, monkeypatch):
    TABLE.to_parquet("t.parquet", row_group_size=50)
    monkeypatch.setattr(parquet, "PART_CELLS", 500)


@pytest.mark.parametrize("options", ["-t kind --drop size --drop note", "-t size -t kind"])
def test_the_cluster_fits_the_model_of_one_machine(run, address, options):
    line = f"train t.parquet {options} --model linear --set tol=1e-4 -C 0.1"
    run(f"{line} -o here")
    run(f"{line} -o there --scheduler {address}")
    for here, there in zip(dualgap.load("here").parts, dualgap.load("there").parts, strict=True):
        assert there.certificate_.primals == pytest.approx(here.certificate_.primals, rel=2e-4)
    assert "optimal" in run("certify there t.parquet").out


def test_only_a_sample_comes_back_and_it_has_every_class(run, address, monkeypatch):
    monkeypatch.setattr(on_workers, "MAX_ROWS_TO_SCORE", 100)
    line = f"train t.parquet -t kind --drop size --model linear -o m --scheduler {address} --json"
    found = json.loads(run(line).out)
    assert (found["read"]["rows"], found["classes"]) == (600, ["large", "rare", "small"])
    assert found["held_out"]["rows"] < 150
    assert "optimal" in run("certify m t.parquet").out


def test_a_bad_cell_on_a_worker_is_named(run, address, monkeypatch):
    monkeypatch.setattr(on_workers, "MAX_ROWS_TO_SCORE", 30)
    TABLE.assign(x=TABLE.x.mask(TABLE.index == 433, np.inf)).to_parquet("t.parquet")
    error = run(f"train t.parquet -t kind --model linear --scheduler {address}", code=1).err
    assert "row 434, column 'x'" in error
