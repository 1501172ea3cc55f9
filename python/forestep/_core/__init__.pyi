from . import dense as dense
from . import indicators as indicators
from . import jobshop as jobshop
from . import state as state
from . import tables as tables
from . import trading as trading
