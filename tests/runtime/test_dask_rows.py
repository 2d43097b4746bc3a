"""Dask collections whose rows move between computes, and clusters that start empty."""

from itertools import count

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

from gramian import LSSVC, SVC
from gramian.runtime.dask.collections import gathered
from tests.support import blobs

X, Y = blobs(400, 2, width=2, spread=8)
TABLE = pd.DataFrame(X, columns=["a", "b"]).assign(label=Y, key=np.arange(400) % 7)
SEEDS = count()


def reshuffled(part):
    return part.sample(frac=1, random_state=next(SEEDS))


def local_cluster(n_workers):
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    return LocalCluster(n_workers=n_workers, threads_per_worker=1, processes=False, **options)


@pytest.mark.parametrize("model", [SVC(), LSSVC(n_centers=10)])
@pytest.mark.parametrize("moving", ["X", "y"])
def test_rows_that_come_in_a_new_order_are_refused(model, moving):
    table = dd.from_pandas(TABLE, npartitions=3).map_partitions(reshuffled, meta=TABLE[:0])
    data = (table[["a", "b"]], Y) if moving == "X" else (X, table["label"])
    with pytest.raises(ValueError, match=r"each time it is computed.*persist"):
        model.fit(*data)


def test_a_cluster_refuses_them_too():
    table = dd.from_pandas(TABLE, npartitions=3).map_partitions(reshuffled, meta=TABLE[:0])
    with local_cluster(1) as cluster, Client(cluster), pytest.raises(ValueError, match="persist"):
        LSSVC(n_centers=10).fit(table[["a", "b"]], Y)


def test_missing_values_are_no_change():
    table = TABLE.assign(a=np.nan, word=pd.array(["x", None] * 200, "string"))
    found = gathered(dd.from_pandas(table, npartitions=3))
    pd.testing.assert_frame_equal(found, table, check_dtype=False)


def test_a_cluster_takes_a_shuffled_frame_once_it_is_persisted():
    with local_cluster(1) as cluster, Client(cluster):
        table = dd.from_pandas(TABLE, npartitions=3).shuffle("key").persist()
        model = LSSVC(n_centers=10, random_state=0).fit(table[["a", "b"]], table["label"])
    assert model.score(TABLE[["a", "b"]], Y) > 0.95


def test_a_cluster_that_adapts_from_no_workers_gets_one():
    rows = dd.from_pandas(TABLE[["a", "b"]], npartitions=2)
    with local_cluster(0) as cluster, Client(cluster):
        cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=10**6)
        model = LSSVC(n_centers=10, random_state=0).fit(rows, Y)
    assert model.score(TABLE[["a", "b"]], Y) > 0.95
