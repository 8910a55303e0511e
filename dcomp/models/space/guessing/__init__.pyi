from .attention import Attention as Attention
from .attention import Mask as Mask
from .attention import shares_to_predict as shares_to_predict
from .front import Guessing as Guessing
from .front import guessing_in as guessing_in
from .rough_space import coded as coded
from .rough_space import raters_of as raters_of
from .rough_space import thinned as thinned
