"""`nd.contrib`'s names for boxes, losses and recurrent layers."""

from mxops._ops import ctc as _ctc
from mxops._ops import hawkes as _hawkes
from mxops._ops.detection import boxes as _boxes
from mxops._ops.detection import multibox as _multibox
from mxops._ops.detection import proposal as _proposal
from mxops.ndarray.ndarray import nd_function as _function

CTCLoss = ctc_loss = _function(_ctc.ctc_loss)
hawkesll = _function(_hawkes.hawkesll)
box_iou = _function(_boxes.box_iou)
box_nms = box_non_maximum_suppression = _function(_boxes.box_nms)
box_encode = _function(_boxes.box_encode)
box_decode = _function(_boxes.box_decode)
bipartite_matching = _function(_boxes.bipartite_matching)
MultiBoxPrior = _function(_multibox.multibox_prior)
MultiBoxTarget = _function(_multibox.multibox_target)
MultiBoxDetection = _function(_multibox.multibox_detection)
Proposal = _function(_proposal.proposal)
MultiProposal = _function(_proposal.multi_proposal)
