// Complex views, and the Fourier transform.

#include <bit>
#include <complex>
#include <numbers>
#include <optional>

#include "ferry/core/eval/kernel.h"
#include "ferry/core/ops/complex_parts.h"

namespace ferry::eval {
namespace {

using Signal = std::vector<std::complex<double>>;

// A copy if the parts are not neighbours, which PyTorch would refuse.
Arg AsComplex(const Invocation& call) {
  const auto view = [&](const HostTensor& x) -> std::optional<HostTensor> {
    Dims strides(call.shape.size(), 0);
    for (size_t i = 0; i < strides.size(); ++i) {
      if (call.shape[i] > 1 && x.strides()[i] % 2 != 0) return std::nullopt;
      strides[i] = x.strides()[i] / 2;
    }
    if (x.strides().back() != 1) return std::nullopt;
    return HostTensor::View(call.dtype, call.shape, strides, 0, x.bytes());
  };
  const std::optional<HostTensor> shared = view(call.tensor());
  return shared ? *shared : *view(call.tensor().Copy());
}

Signal Transform(const Signal& x, double direction);

// Bluestein's method: as 2jk = j^2 + k^2 - (k - j)^2, the transform is a
// convolution with a chirp, which can be padded to a power of two.
Signal TransformByChirp(const Signal& x, double direction) {
  const size_t n = x.size(), padded = std::bit_ceil(2 * n);
  Signal chirp(n), a(padded), b(padded);
  for (size_t k = 0; k < n; ++k) {
    chirp[k] =
        std::polar(1.0, direction * std::numbers::pi * (k * k % (2 * n)) / n);
    a[k] = x[k] * chirp[k];
    b[k] = b[(padded - k) % padded] = std::conj(chirp[k]);
  }
  a = Transform(a, -1);
  b = Transform(b, -1);
  for (size_t k = 0; k < padded; ++k) a[k] *= b[k];
  a = Transform(a, 1);
  for (size_t k = 0; k < n; ++k) chirp[k] *= a[k] / static_cast<double>(padded);
  return chirp;
}

// Splits the signal by the smallest factor of its length, into interleaved
// parts. That is quadratic in the factor, so it only serves small ones.
Signal Transform(const Signal& x, double direction) {
  constexpr size_t kMaxFactor = 256;
  const size_t n = x.size();
  if (n <= 1) return x;
  size_t parts = 2;
  while (n % parts != 0) ++parts;
  if (parts > kMaxFactor) return TransformByChirp(x, direction);
  Signal turns(n), sums(n), part(n / parts);
  for (size_t k = 0; k < n; ++k)
    turns[k] = std::polar(1.0, direction * 2 * std::numbers::pi * k / n);
  for (size_t first = 0; first < parts; ++first) {
    for (size_t i = 0; i < part.size(); ++i) part[i] = x[first + i * parts];
    const Signal spectrum = Transform(part, direction);
    for (size_t k = 0; k < n; ++k)
      sums[k] += spectrum[k % part.size()] * turns[first * k % n];
  }
  return sums;
}

Arg Dft(const Invocation& call) {
  const bool inverse = call.flag("inverse");
  const std::vector<double> values = call.tensor().ToDoubles();
  const int64_t parts = call.tensor().shape().back();
  Signal signal(call.shape.end()[-2]);
  std::vector<double> results;
  for (size_t next = 0; next < values.size();) {
    for (std::complex<double>& z : signal) {
      z = {values[next], parts == 2 ? values[next + 1] : 0};
      next += parts;
    }
    for (std::complex<double> z : Transform(signal, inverse ? 1 : -1)) {
      if (inverse) z /= static_cast<double>(signal.size());
      results.insert(results.end(), {z.real(), z.imag()});
    }
  }
  return call.Result(results);
}

Arg Stft(const Invocation& call) {
  const std::vector<double> values = call.tensor().ToDoubles(),
                            window = call.tensor("window").ToDoubles();
  const int64_t length = call.tensor().shape()[1], hop = call.integer("hop");
  Signal frame(window.size());
  std::vector<double> results;
  ForEachIndex({call.shape[0], call.shape[1]}, [&](const Dims& index) {
    const double* first = &values[index[0] * length + index[1] * hop];
    for (size_t i = 0; i < frame.size(); ++i) frame[i] = first[i] * window[i];
    const Signal spectrum = Transform(frame, -1);
    for (int64_t k = 0; k < call.shape[2]; ++k)
      results.insert(results.end(), {spectrum[k].real(), spectrum[k].imag()});
  });
  return call.Result(results);
}

constexpr Kernel kSignalKernels[] = {
    {"ferry::as_complex", AsComplex},
    {"ferry::as_real",
     [](const Invocation& c) -> Arg { return ops::PartsOf(c.tensor()); }},
    {"ferry::dft", Dft},
    {"ferry::stft", Stft},
};

}  // namespace

std::span<const Kernel> SignalKernels() { return kSignalKernels; }

}  // namespace ferry::eval
