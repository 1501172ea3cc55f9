import pytest

from tests.trading.scripted import Side


@pytest.fixture(params=[1, -1], ids=["long", "short"])
def side(request):
    return Side(request.param)
