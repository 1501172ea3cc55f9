import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from forestep import ForestepError
from forestep.checkpoint import Checkpoint, nest, unnest
from forestep.rl.networks import Mlp, load_weights, weights_of


@pytest.fixture
def path(tmp_path):
    tensors = nest(net={"w": np.arange(6.0).reshape(2, 3).T, "steps": np.array(3)})
    scaler = {"mean": np.array([0.1, 2.0])}
    Checkpoint("toy", tensors, {"depth": 2}, ["a", "b"], scaler).save(tmp_path / "m.safetensors")
    return tmp_path / "m.safetensors"


def test_round_trip(path):
    model = Checkpoint.load(path, "toy")
    assert unnest(model.tensors, "net")["w"].tolist() == [[0, 3], [1, 4], [2, 5]]
    assert model.tensors["net.steps"].shape == ()
    assert (model.settings, model.scaler) == ({"depth": 2}, {"mean": [0.1, 2.0]})
    before = path.read_bytes()
    model.save(path)
    assert path.read_bytes() == before


def test_every_truncation_is_named(path):
    whole = path.read_bytes()
    for size in range(0, len(whole), 7):
        path.write_bytes(whole[:size])
        with pytest.raises(ForestepError, match="truncated or is no model"):
            Checkpoint.load(path)


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        (None, "not a forestep model"),
        ({"forestep": json.dumps({"format": 99})}, "Upgrade forestep"),
        ({"forestep": json.dumps({"format": 1})}, "damaged"),
        ({"forestep": "["}, "damaged"),
    ],
)
def test_foreign_and_newer_files(path, metadata, message):
    path.write_bytes(safetensors.numpy.save({"w": np.zeros(2)}, metadata))
    with pytest.raises(ForestepError, match=message):
        Checkpoint.load(path)


def test_wrong_kind_schema_and_path(path):
    with pytest.raises(ForestepError, match="a toy model, not a dqn-trader"):
        Checkpoint.load(path, "dqn-trader")
    with pytest.raises(ForestepError, match="feature 3 is absent, but here it is c"):
        Checkpoint.load(path).require_schema(["a", "b", "c"])
    with pytest.raises(ForestepError, match="no such model file"):
        Checkpoint.load(path.parent)


def test_weights_that_do_not_fit_blame_the_file(path):
    model = Checkpoint.load(path)
    with pytest.raises(ForestepError, match=r"m\.safetensors is damaged"), model.reading():
        load_weights(Mlp([2, 3]), weights_of(Mlp([2, 4])))


def test_changed_weights_or_settings_are_refused(path):
    whole = path.read_bytes()
    for damaged in (whole[:-8] + bytes(8), whole.replace(b'depth\\": 2', b'depth\\": 3')):
        path.write_bytes(damaged)
        with pytest.raises(ForestepError, match="no longer what was saved"):
            Checkpoint.load(path)


def test_a_file_of_the_first_format_opens_unless_it_is_all_zeros(tmp_path):
    fixture = Path(__file__).parent / "forecast/format1.safetensors"
    whole = fixture.read_bytes()
    assert Checkpoint.load(fixture).tensors
    start = 8 + int.from_bytes(whole[:8], "little")
    (tmp_path / "zeroed").write_bytes(whole[:start].ljust(len(whole), b"\0"))
    with pytest.raises(ForestepError, match="damaged"):
        Checkpoint.load(tmp_path / "zeroed")


def test_the_second_format_opens():
    model = Checkpoint.load(Path(__file__).with_name("format2.safetensors"), "toy")
    assert (model.tensors["w"].tolist(), model.settings) == ([0, 1, 2], {"depth": 2})
