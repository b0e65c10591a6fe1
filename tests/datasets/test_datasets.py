import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from glasswork import GlassworkError, datasets
from glasswork.datasets import files


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Makes the files now in the folder `site` the published ones."""
    (tmp_path / "site").mkdir()
    monkeypatch.setenv("GLASSWORK_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    def register():
        for path in (tmp_path / "site").iterdir():
            monkeypatch.setitem(files.SHA256, path.name, hashlib.sha256(path.read_bytes()).hexdigest())

    return register


@pytest.fixture
def mirror(tmp_path):
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site"))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()
    server.server_close()


def test_a_download_is_checked_and_kept(tmp_path, publish, mirror):
    source = tmp_path / "site/heat.csv"
    with pytest.raises(GlassworkError, match=r"Cannot download.*folder="):
        datasets.load("heat_conduction", mirror=mirror)
    source.write_text("q,T\n1,2\n3,4\n")
    with pytest.raises(GlassworkError, match="checksum"):
        datasets.load("heat_conduction", mirror=mirror)
    with pytest.raises(GlassworkError, match="checksum"):
        datasets.load("heat_conduction", folder=source.parent)
    assert not list((tmp_path / "cache").iterdir())
    publish()
    assert datasets.load("heat_conduction", mirror=mirror).y.tolist() == [2, 4]
    source.unlink()
    assert "pyMAISE" in datasets.load("heat_conduction", mirror=mirror).credit


def test_the_series_sets(tmp_path, publish):
    site, runs = tmp_path / "site", np.arange(15.0).reshape(5, 3)
    (site / "loca_inp.csv").write_text("a,b\n1,2\n3,4\n5,6\n")
    for position, name in enumerate(["pct", "core_pressure", "water_level", "break_flow_rate"]):
        np.savetxt(site / f"loca_{name}.csv", runs + 100 * position, delimiter=",")
    np.save(site / "DTL.npy", np.zeros((3, 8, 14)))
    np.save(
        site / "DTL_labels.npy",
        np.array([[0, "Run", "Normal"], [1, "Fault", "A FLUX Low"], [2, "Fault", "?"]], dtype=object),
    )
    publish()
    X, y = datasets.load("loss_of_coolant", folder=site)
    assert X.shape == (3, 2) and y.shape == (3, 5, 4) and y[1, :, 2].tolist() == (runs[:, 1] + 200).tolist()
    assert datasets.load("accelerator_faults", folder=site).y.tolist() == ["Run", "Fault", "Fault"]
    assert datasets.load("accelerator_faults", folder=site, fault_kinds=True).y.tolist() == [
        "normal",
        "flux",
        "other",
    ]


@pytest.mark.parametrize(
    ("name", "inputs", "outputs", "held"),
    [
        ("mit_reactor", (1000, 6), (22,), 300),
        ("reactor_physics", (1000, 8), (), 300),
        ("fuel_performance", (400, 13), (4,), 120),
        ("heat_conduction", (1000, 7), (), 300),
        ("bwr", (2000, 9), (5,), 600),
        ("rod_ejection", (2000, 4), (4,), 600),
        ("critical_heat_flux", (2500, 6), (), 500),
        ("htgr", (751, 8), (4,), 225),
    ],
)
def test_the_published_tables(shared, name, inputs, outputs, held):
    data = datasets.load(name, folder=shared / "reactor")
    assert (data.X.shape, data.y.shape[1:], len(data.split()[1].y)) == (inputs, outputs, held)
    assert name != "htgr" or np.allclose(data.y.sum(axis=1), 1)


def test_the_catalogue_and_the_listings():
    assert len(datasets.catalogue()) == 10
    assert set(", ".join(datasets.catalogue()["files"]).split(", ")) == set(files.SHA256)
    table = datasets.listings(500)
    assert table.drop(columns="junk").equals(datasets.listings(500, labelled=False))
    assert 0.08 < (table["junk"] == "yes").mean() < 0.22 and not table.equals(datasets.listings(500, seed=1))
