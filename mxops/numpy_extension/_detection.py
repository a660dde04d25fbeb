"""`npx`'s names for boxes, losses and recurrent layers."""

from mxops._frontend import export as _export
from mxops._ops import ctc as _ctc
from mxops._ops.detection import boxes as _boxes
from mxops._ops.detection import multibox as _multibox
from mxops._ops.recurrent import layers as _recurrent
from mxops.numpy.multiarray import np_function as _function

_mode_first = _export.positionals(
    *("mode", "state_size", "num_layers", "bidirectional", "state_outputs", "p"),
    *("use_sequence_length", "projection_size"),
    *("lstm_state_clip_min", "lstm_state_clip_max", "lstm_state_clip_nan"),
    after=5,
)

rnn = _function(_recurrent.rnn, _mode_first)
ctc_loss = _function(_ctc.ctc_loss)
box_iou = _function(_boxes.box_iou)
box_nms = _function(_boxes.box_nms)
box_encode = _function(_boxes.box_encode)
box_decode = _function(_boxes.box_decode)
bipartite_matching = _function(_boxes.bipartite_matching)
multibox_prior = _function(_multibox.multibox_prior)
multibox_target = _function(_multibox.multibox_target)
multibox_detection = _function(_multibox.multibox_detection)
