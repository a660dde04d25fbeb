"""Recurrent networks as symbols, and batches of sentences for them."""

from mxops.rnn.io import BucketSentenceIter as BucketSentenceIter
from mxops.rnn.io import encode_sentences as encode_sentences
from mxops.rnn.rnn import *  # noqa: F403
from mxops.rnn.rnn_cell import *  # noqa: F403
