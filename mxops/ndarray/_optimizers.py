"""`nd`'s names for optimizer updates."""

from mxops._ops.optimizers import layerwise as _layerwise
from mxops._ops.optimizers import rules as _rules
from mxops.ndarray._updating import update_function as _update
from mxops.ndarray.ndarray import nd_function as _function

sgd_update = _update(_rules.sgd)
mp_sgd_update = _update(_rules.mp_sgd)
sgd_mom_update = _update(_rules.sgd_mom)
mp_sgd_mom_update = _update(_rules.mp_sgd_mom)
nag_mom_update = _update(_rules.nag_mom)
mp_nag_mom_update = _update(_rules.mp_nag_mom)
adam_update = _update(_rules.adam)
ftml_update = _update(_rules.ftml)
ftrl_update = _update(_rules.ftrl)
rmsprop_update = _update(_rules.rmsprop)
rmspropalex_update = _update(_rules.rmspropalex)
signsgd_update = _update(_rules.signsgd)
signum_update = _update(_rules.signum)
multi_sgd_update = _update(_rules.multi_sgd)
multi_mp_sgd_update = _update(_rules.multi_mp_sgd)
multi_sgd_mom_update = _update(_rules.multi_sgd_mom)
multi_mp_sgd_mom_update = _update(_rules.multi_mp_sgd_mom)
preloaded_multi_sgd_update = _update(_rules.preloaded_multi_sgd)
preloaded_multi_mp_sgd_update = _update(_rules.preloaded_multi_mp_sgd)
preloaded_multi_sgd_mom_update = _update(_rules.preloaded_multi_sgd_mom)
preloaded_multi_mp_sgd_mom_update = _update(_rules.preloaded_multi_mp_sgd_mom)
lamb_update_phase1 = _update(_layerwise.lamb_phase1)
lamb_update_phase2 = _update(_layerwise.lamb_phase2)
mp_lamb_update_phase1 = _update(_layerwise.mp_lamb_phase1)
mp_lamb_update_phase2 = _update(_layerwise.mp_lamb_phase2)
multi_lars = _function(_layerwise.multi_lars)
reset_arrays = _function(_layerwise.reset_arrays)
