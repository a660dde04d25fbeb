"""`nd.contrib`'s names for optimizer updates."""

from mxops._ops.optimizers import layerwise as _layerwise
from mxops._ops.optimizers import rules as _rules
from mxops.ndarray import _updating

adamw_update = _updating.update_function(_rules.adamw)
mp_adamw_update = _updating.update_function(_rules.mp_adamw)
group_adagrad_update = _updating.update_function(_layerwise.group_adagrad)
multi_adamw_update = _updating.multi_adamw_update
multi_mp_adamw_update = _updating.multi_mp_adamw_update
multi_lamb_update = _updating.multi_lamb_update
multi_mp_lamb_update = _updating.multi_mp_lamb_update
