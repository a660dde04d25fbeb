"""`nd`'s names for random numbers."""

from mxops._ops import random as _random
from mxops._ops.random import categorical as _categorical
from mxops._ops.random import classic as _classic
from mxops._ops.random import densities as _densities
from mxops._ops.random import positions as _positions
from mxops.ndarray import random as _public
from mxops.ndarray.ndarray import nd_function as _function
from mxops.ndarray.random import _sampler

Dropout = _function(_random.dropout)
shuffle = _public.shuffle

random_uniform = uniform = _sampler(_classic.uniform.from_numbers)
random_normal = normal = _sampler(_classic.normal.from_numbers)
random_exponential = _sampler(_classic.exponential.from_numbers)
random_gamma = _sampler(_classic.gamma.from_numbers)
random_poisson = _sampler(_classic.poisson.from_numbers)
random_negative_binomial = _sampler(_classic.negative_binomial.from_numbers)
random_generalized_negative_binomial = _sampler(_classic.generalized_negative_binomial.from_numbers)
random_randint = _sampler(_positions.randint)

sample_uniform = _sampler(_classic.uniform.from_arrays)
sample_normal = _sampler(_classic.normal.from_arrays)
sample_exponential = _sampler(_classic.exponential.from_arrays)
sample_gamma = _sampler(_classic.gamma.from_arrays)
sample_poisson = _sampler(_classic.poisson.from_arrays)
sample_negative_binomial = _sampler(_classic.negative_binomial.from_arrays)
sample_generalized_negative_binomial = _sampler(_classic.generalized_negative_binomial.from_arrays)
sample_multinomial = _function(_categorical.categorical)

random_pdf_uniform = _function(_densities.uniform)
random_pdf_normal = _function(_densities.normal)
random_pdf_exponential = _function(_densities.exponential)
random_pdf_gamma = _function(_densities.gamma)
random_pdf_poisson = _function(_densities.poisson)
random_pdf_negative_binomial = _function(_densities.negative_binomial)
random_pdf_generalized_negative_binomial = _function(_densities.generalized_negative_binomial)
random_pdf_dirichlet = _function(_densities.dirichlet)
