// Activations, special functions, and a scatter whose sums have a fixed order.
#include "types.cuh"

#define UNARY(name, formula)                              \
  KERNEL name(index_t size, SOURCE input, TARGET out) {   \
    for_each(size, [&](index_t i) {                       \
      real_t x = widen(input[i]);                         \
      store(out[i], formula);                             \
    });                                                   \
  }

// `saved` is the result of the activation, or the input of softsign.
#define GRADIENT(name, formula)                                      \
  KERNEL name(index_t size, SOURCE values, SOURCE heads, TARGET out) { \
    for_each(size, [&](index_t i) {                                  \
      real_t saved = widen(values[i]), dy = widen(heads[i]);         \
      store(out[i], formula);                                        \
    });                                                              \
  }

UNARY(apply_relu, x < 0 ? 0 : x)
UNARY(apply_sigmoid, 1 / (1 + exp(-x)))
UNARY(apply_tanh, tanh(x))
UNARY(apply_softrelu, (x < 0 ? 0 : x) + log1p(exp(-fabs(x))))
UNARY(apply_softsign, x / (1 + fabs(x)))
UNARY(apply_erf, erf(x))
UNARY(apply_erfc, erfc(x))
UNARY(apply_gamma, tgamma(x))
UNARY(apply_gammaln, lgamma(x))

GRADIENT(relu_gradient, saved > 0 ? dy : 0)
GRADIENT(sigmoid_gradient, dy * saved * (1 - saved))
GRADIENT(tanh_gradient, dy * (1 - saved * saved))
GRADIENT(softrelu_gradient, dy * -expm1(-saved))
GRADIENT(softsign_gradient, dy / ((1 + fabs(saved)) * (1 + fabs(saved))))

// `rows` is sorted, and `order` tells which row of `values` goes with each. The first of a run of
// equal rows writes the run's sum.
KERNEL sum_runs(index_t count, Divisor length, const long long* __restrict__ rows,
                const long long* __restrict__ order, SOURCE values, TARGET out) {
  for_each(count * length.value, [&](index_t first) {
    index_t column = length.pop(first);
    if (first && rows[first - 1] == rows[first]) return;
    double sum = 0;
    for (index_t i = first; i < count && rows[i] == rows[first]; ++i)
      sum += widen(values[order[i] * length.value + column]);
    store(out[rows[first] * length.value + column], sum);
  });
}
