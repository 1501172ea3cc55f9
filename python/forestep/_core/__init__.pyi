from . import bars as bars
from . import indicators as indicators
from . import jobshop as jobshop
from . import learning as learning
from . import network as network
from . import trading as trading
from . import windows as windows
