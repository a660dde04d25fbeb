// Activations, the error function, and a scatter whose sums have a fixed order.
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

GRADIENT(relu_gradient, saved > 0 ? dy : 0)
GRADIENT(sigmoid_gradient, dy * saved * (1 - saved))
GRADIENT(tanh_gradient, dy * (1 - saved * saved))
GRADIENT(softrelu_gradient, dy * -expm1(-saved))
GRADIENT(softsign_gradient, dy / ((1 + fabs(saved)) * (1 + fabs(saved))))

// `offsets` is sorted, and `order` tells whose each is. The first of a run writes the run's sum.
KERNEL sum_runs(index_t size, const long long* __restrict__ offsets,
                const long long* __restrict__ order, SOURCE values, TARGET out) {
  for_each(size, [&](index_t first) {
    if (first && offsets[first - 1] == offsets[first]) return;
    double sum = 0;
    for (index_t i = first; i < size && offsets[i] == offsets[first]; ++i)
      sum += widen(values[order[i]]);
    store(out[offsets[first]], sum);
  });
}
