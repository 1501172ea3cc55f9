import pytest

from forestep import ForestepError
from forestep.training.splits import split_rows


@pytest.mark.parametrize(
    ("parts", "ends"),
    [
        ("0.7,0.1,0.2", (700, 800, 1000)),
        ((600, 100, 50), (600, 700, 750)),
        (".5, .2, .1", (500, 700, 800)),
    ],
)
def test_counts_and_fractions(parts, ends):
    assert split_rows(1000, parts) == ends


@pytest.mark.parametrize(
    "parts",
    [
        "",
        "a,b,c",
        "0.5,0.5",
        "0.8,0,0.2",
        "0.7,100,0.2",
        "nan,1,1",
        "0.7,0.2,0.2",
        "900,90,90",
        "0.5,0.0001,0.1",
    ],
)
def test_other_splits_are_refused(parts):
    with pytest.raises(ForestepError, match="split"):
        split_rows(1000, parts)
