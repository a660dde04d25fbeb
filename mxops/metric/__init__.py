"""Metrics, which sum up predictions against labels. They take nd, np and NumPy arrays."""

from mxops.metric._base import (
    CompositeEvalMetric,
    CustomMetric,
    EvalMetric,
    alias,
    check_label_shapes,
    create,
    np,
    register,
)
from mxops.metric._classes import (
    Accuracy,
    BinaryAccuracy,
    CrossEntropy,
    NegativeLogLikelihood,
    Perplexity,
    TopKAccuracy,
)
from mxops.metric._distances import (
    MAE,
    MSE,
    RMSE,
    Caffe,
    Loss,
    MeanCosineSimilarity,
    MeanPairwiseDistance,
    Torch,
)
from mxops.metric._pooled import F1, MCC, PCC, Fbeta, PearsonCorrelation

__all__ = [
    "F1",
    "MAE",
    "MCC",
    "MSE",
    "PCC",
    "RMSE",
    "Accuracy",
    "BinaryAccuracy",
    "Caffe",
    "CompositeEvalMetric",
    "CrossEntropy",
    "CustomMetric",
    "EvalMetric",
    "Fbeta",
    "Loss",
    "MeanCosineSimilarity",
    "MeanPairwiseDistance",
    "NegativeLogLikelihood",
    "PearsonCorrelation",
    "Perplexity",
    "TopKAccuracy",
    "Torch",
    "alias",
    "check_label_shapes",
    "create",
    "np",
    "register",
]
