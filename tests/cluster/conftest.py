import dask
import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="module")
def cluster_client():
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    # A LocalCluster gives a worker up for good if it is away 15 s after any of its deaths.
    patient = dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"})
    with patient, cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def client(cluster_client):
    """A client of two worker processes. One that a test killed has been started again."""
    cluster_client.wait_for_workers(2, timeout=60)
    return cluster_client
