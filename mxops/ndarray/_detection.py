"""`nd`'s names for boxes, losses and recurrent layers."""

from mxops._ops import ctc as _ctc
from mxops._ops import losses as _losses
from mxops._ops import penalties as _penalties
from mxops._ops.recurrent import layers as _recurrent
from mxops.ndarray.ndarray import nd_function as _function

SoftmaxOutput = Softmax = _function(_losses.softmax_output)
LinearRegressionOutput = _function(_losses.linear_regression_output)
LogisticRegressionOutput = _function(_losses.logistic_regression_output)
MAERegressionOutput = _function(_losses.mae_regression_output)
SVMOutput = _function(_losses.svm_output)
MakeLoss = _function(_penalties.make_scaled_loss)
make_loss = _function(_penalties.make_loss)
IdentityAttachKLSparseReg = _function(_penalties.identity_attach_kl_sparse_reg)
CTCLoss = ctc_loss = _function(_ctc.ctc_loss)
RNN = _function(_recurrent.rnn)
