from . import indicators as indicators
from . import jobshop as jobshop
from . import state as state
from . import trading as trading
