import numpy as np

erf: np.ufunc
erfc: np.ufunc
gamma: np.ufunc
gammaln: np.ufunc
