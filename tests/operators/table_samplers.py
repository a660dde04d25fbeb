"""Rows for random numbers."""

from rows import Row, of, without_inputs


def _unpredictable(name, **choices):
    return Row(name, without_inputs(**choices), None)


ROWS = [
    _unpredictable("nd.random.uniform", shape=[None, (2, 3)]),
    _unpredictable("nd.random.normal", shape=[None, (2, 3)]),
    _unpredictable("nd.random.randint", low=[0], high=[5], shape=[None, (2, 3)]),
    _unpredictable("np.random.uniform", size=[None, (2, 3)]),
    _unpredictable("np.random.normal", size=[None, (2, 3)]),
    _unpredictable("np.random.randint", low=[5], size=[None, (2, 3)]),
    Row("nd.random.shuffle", of(), None),
]
