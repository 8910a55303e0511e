from .classification import accuracy as accuracy
from .classification import precision_at_k as precision_at_k
from .classification import recall_at_k as recall_at_k
from .rankings import footrule as footrule
from .trees import aari as aari
from .trees import dasgupta_cost as dasgupta_cost
from .trees import revenue as revenue
from .trees import tree_agreement as tree_agreement
