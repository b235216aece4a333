// Fourier transforms, whole and short-time.

#include <cstdint>

#include "ferry/core/ops/complex_parts.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

// The spectrum of a real signal mirrors itself, so the last axis holds only
// half of it: in the result of kToHalf, and in the input of kFromHalf.
enum class TransformKind : uint8_t { kWhole, kToHalf, kFromHalf };

struct Plan {
  TransformKind kind = TransformKind::kWhole;
  bool inverse = false;
  Dims axes;
  Shape lengths;
  // The result is divided by the number of elements to half this power.
  int64_t normalization = 0;
};

// Cuts the axis, or pads it with zeros.
Val WithLength(const Val& x, int64_t axis, const Expr& length) {
  Shape counts(2 * (x.rank() - axis), 0);
  counts.back() = length - x.size(axis);
  return x.Call("constant_pad_nd", {counts});
}

// Of parts, with the axis before the last.
Val Mirrored(const Val& half, const Expr& length) {
  Builder& b = half.builder();
  const Val k = b.Iota(length), mirrors = k * 2 > length;
  const Val negated = mirrors.Unsqueeze(1) & Equal(b.Iota(2), 1);
  return WithLength(half, half.rank() - 2, FloorDiv(length, 2) + 1)
             .Take(-2, Where(mirrors, length - k, k)) *
         Where(negated, -1, 1);
}

Val Transform(const Val& x, const Plan& plan) {
  Builder& b = x.builder();
  const int64_t count = std::ssize(plan.axes);
  if (IsHalf(x.dtype())) return b.Unsupported("a transform of 16-bit floats");
  if (!b.Check(plan.axes.size() == plan.lengths.size(),
               "each axis needs a length") ||
      !b.Check(count > 0 && x.rank() > 0, "there is no axis to transform")) {
    return x;
  }
  Val parts = IsComplex(x.dtype())
                  ? Parts(x)
                  : x.To(PartType(ComplexType(x.dtype()))).Unsqueeze(-1);
  for (int64_t step = 0; step < count; ++step) {
    // The halved axis comes first or last, where the signal is real.
    const int64_t i =
        plan.kind == TransformKind::kFromHalf ? step : count - 1 - step;
    const TransformKind kind =
        i == count - 1 ? plan.kind : TransformKind::kWhole;
    const Expr length = plan.lengths[i];
    b.Require(Gt(length, 0), "an axis is empty");
    parts = parts.MoveAxis(plan.axes[i], -2);
    parts = kind == TransformKind::kFromHalf
                ? Mirrored(WithLength(parts, parts.rank() - 1, 2), length)
                : WithLength(parts, parts.rank() - 2, length);
    parts = parts.Call("ferry::dft", {plan.inverse});
    if (kind == TransformKind::kToHalf)
      parts = parts.Slice(-2, 0, FloorDiv(length, 2) + 1);
    parts = parts.MoveAxis(-2, plan.axes[i]);
  }
  if (const int64_t power = (plan.inverse ? 2 : 0) - plan.normalization;
      power != 0) {
    parts = parts * Power(b.Tensor(Product(plan.lengths), parts.dtype()),
                          static_cast<double>(power) / 2);
  }
  return plan.kind == TransformKind::kFromHalf ? parts.Select(-1, 0)
                                               : FromParts(parts);
}

// `kAxes` is how many of the last axes are the default; 0 for all.
template <TransformKind kKind, bool kInverse, int kAxes>
Val Fft(const Call& c) {
  const Val x = c.self();
  Plan plan = {kKind, kInverse, {}, c.sizes(kAxes == 1 ? "n" : "s")};
  const int64_t count = kAxes > 0    ? kAxes
                        : c.has("s") ? std::ssize(plan.lengths)
                                     : x.rank();
  plan.axes = c.has("dim") ? c.ints("dim") : AxisRange(-count, 0);
  if (plan.lengths.empty()) plan.lengths.assign(plan.axes.size(), -1);
  for (size_t i = 0; i < plan.axes.size() && i < plan.lengths.size(); ++i) {
    const Expr size = x.size(plan.axes[i] = x.Axis(plan.axes[i]));
    const bool halved =
        kKind == TransformKind::kFromHalf && i + 1 == plan.axes.size();
    if (plan.lengths[i] == -1) plan.lengths[i] = halved ? 2 * (size - 1) : size;
  }
  const std::string_view norm = c.has("norm") ? c.text("norm") : "backward";
  c.Check(norm == "ortho" || norm == "forward" || norm == "backward",
          "unknown normalization");
  plan.normalization = norm == "ortho"                    ? 1
                       : (norm == "backward") == kInverse ? 2
                                                          : 0;
  return Transform(x, plan);
}

// The forms that the others decompose to.
Val CoreFft(const Call& c, TransformKind kind, bool inverse) {
  Plan plan = {kind, inverse, c.axes(), {}, c.integer("normalization")};
  plan.lengths = Permuted(c.self().shape(), plan.axes);
  if (plan.normalization < 0 || plan.normalization > 2)
    return c.Fail("unknown normalization");
  if (c.has("last_dim_size") && !plan.lengths.empty())
    plan.lengths.back() = c.size("last_dim_size");
  return Transform(c.self(), plan);
}

Val Shift(const Call& c, bool inverse) {
  const Dims axes = c.axes();
  Shape shifts;
  for (const int64_t axis : axes)
    shifts.push_back(FloorDiv(c.self().size(axis) + (inverse ? 1 : 0), 2));
  return axes.empty() ? c.self() : c.self().Call("roll", {shifts, axes});
}

Val Frequencies(const Call& c, bool halved) {
  const Expr n = c.size("n");
  Val k = c.builder().Iota(halved ? FloorDiv(n, 2) + 1 : n, DType::kF64);
  if (!halved) k = Where(k * 2 >= n, k - n, k);
  return (k / n / c.arg("d")).To(c.dtype(DType::kF32));
}

// In the middle of a frame.
Val FrameWindow(const Call& c, DType dtype) {
  const Expr frame = c.size("n_fft"), length = c.size("win_length", frame);
  const Val window = c.has("window") ? c.tensor("window")
                                     : c.builder().Full({length}, 1, dtype);
  c.builder().RequireEqual(window.shape(), {length}, "window");
  const Expr before = FloorDiv(frame - length, 2);
  return window.Call("constant_pad_nd",
                     {Shape{before, frame - length - before}});
}

Expr Hop(const Call& c) {
  return c.size("hop_length", FloorDiv(c.size("n_fft"), 4));
}

// Gives [..., frame, frequency], not normalized.
Val FrameSpectra(const Val& x, const Val& window, const Expr& hop,
                 bool halved) {
  if (x.dtype() != window.dtype() || !IsFloat(x.dtype()) || IsHalf(x.dtype())) {
    const Val frames = x.Call("unfold", {-1, window.size(0), hop}) * window;
    return Transform(frames,
                     {halved ? TransformKind::kToHalf : TransformKind::kWhole,
                      false,
                      {frames.rank() - 1},
                      {window.size(0)}});
  }
  const Shape batch = SubShape(x.shape(), 0, x.rank() - 1);
  const Val parts = x.View({Product(batch), x.size(-1)})
                        .Call("ferry::stft", {window, hop, halved});
  return FromParts(parts.View(Joined(batch, SubShape(parts.shape(), 1))));
}

Val Stft(const Call& c) {
  const Expr frame = c.size("n_fft"), half = FloorDiv(frame, 2);
  if (c.self().rank() == 0) return c.Fail("there is no axis to transform");
  if (c.flag("align_to_window"))
    return c.builder().Unsupported("align_to_window");
  Val x = c.self();
  if (c.flag("center"))
    x = x.Call("pad", {Shape{half, half}, c.arg("pad_mode")});
  Val window = FrameWindow(c, PartType(x.dtype()));
  if (c.flag("normalized"))
    window = window / Sqrt(c.builder().Tensor(frame, PartType(window.dtype())));
  const bool complex = IsComplex(x.dtype()) || IsComplex(window.dtype());
  const bool halved = c.has("onesided") ? c.flag("onesided") : !complex;
  const Val spectrum =
      FrameSpectra(x, window, Hop(c), halved).Transpose(-2, -1);
  return (c.has("return_complex") ? c.flag("return_complex") : complex)
             ? spectrum
             : Parts(spectrum);
}

// Adds up frames [..., frame, place], each one hop after the one before.
Val OverlapAdd(const Val& frames, const Expr& hop) {
  Builder& b = frames.builder();
  const Expr count = frames.size(-2), frame = frames.size(-1);
  const Val places = (b.Iota(count) * hop).Unsqueeze(1) + b.Iota(frame);
  const Shape batch = SubShape(frames.shape(), 0, frames.rank() - 2);
  return b.Full(Joined(batch, {frame + hop * (count - 1)}), 0, frames.dtype())
      .Call("index_add",
            {-1, places.Flatten(), frames.Call("flatten", {-2, -1})});
}

Val InverseStft(const Call& c) {
  Builder& b = c.builder();
  const Val spectrum = c.self().Transpose(-2, -1);
  const Expr frame = c.size("n_fft");
  const Val window = FrameWindow(c, PartType(spectrum.dtype()));
  if (IsComplex(window.dtype())) return b.Unsupported("a complex window");
  b.Require(Gt(spectrum.size(-2), 0), "there are no frames");
  const Val frames =
      window *
      Transform(spectrum, {c.flag("return_complex") ? TransformKind::kWhole
                                                    : TransformKind::kFromHalf,
                           true,
                           {spectrum.rank() - 1},
                           {frame},
                           c.flag("normalized") ? 1 : 2});
  const Val envelope =
      OverlapAdd((window * window).Expand({spectrum.size(-2), frame}), Hop(c));
  const Expr margin = c.flag("center") ? FloorDiv(frame, 2) : 0;
  const Val signal = (OverlapAdd(frames, Hop(c)) / envelope).Slice(-1, margin);
  return WithLength(signal, signal.rank() - 1,
                    c.size("length", envelope.size(0) - 2 * margin));
}

// A transform of one axis, of two, and of any number.
#define FERRY_FFT(name, kind, inverse, type)                               \
  Composite(name "(Tensor self, int? n=None, int dim=-1, str? norm=None)", \
            type "[2,4]; " type "[3,2], 5, 0, \"ortho\"; f64[4], 3",       \
            Fft<TransformKind::kind, inverse, 1>),                         \
      Composite(name                                                       \
                "2(Tensor self, int[1]? s=None, int[1]? dim=None, "        \
                "str? norm=None)",                                         \
                type "[1,3,3]", Fft<TransformKind::kind, inverse, 2>),     \
      Composite(name                                                       \
                "n(Tensor self, int[1]? s=None, int[1]? dim=None, "        \
                "str? norm=None)",                                         \
                type "[2,3]; " type "[3,1,2], [-1,4], [2,0], \"forward\"", \
                Fft<TransformKind::kind, inverse, 0>)

#define FERRY_STFT(middle)                                                    \
  "stft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, " \
  "Tensor? window=None, " middle                                              \
  "bool normalized=False, bool? onesided=None, "                              \
  "bool? return_complex=None, bool? align_to_window=None)"

constexpr OpDef kFourierOps[] = {
    FERRY_FFT("fft_fft", kWhole, false, "c64"),
    FERRY_FFT("fft_ifft", kWhole, true, "c64"),
    FERRY_FFT("fft_rfft", kToHalf, false, "f32"),
    FERRY_FFT("fft_irfft", kFromHalf, true, "c64"),
    FERRY_FFT("fft_hfft", kFromHalf, false, "c64"),
    FERRY_FFT("fft_ihfft", kToHalf, true, "f32"),
    Composite(
        "_fft_c2c(Tensor self, int[] dim, int normalization, bool forward)",
        "c64[2,3], [1], 1, False",
        [](const Call& c) {
          return CoreFft(c, TransformKind::kWhole, !c.flag("forward"));
        }),
    Composite(
        "_fft_r2c(Tensor self, int[] dim, int normalization, bool onesided)",
        "f32[2,4], [0,1], 0, True; f32[3], [0], 2, False",
        [](const Call& c) {
          return CoreFft(c,
                         c.flag("onesided") ? TransformKind::kToHalf
                                            : TransformKind::kWhole,
                         false);
        }),
    Composite("_fft_c2r(Tensor self, int[] dim, int normalization, "
              "int last_dim_size)",
              "c64[2,3], [1], 2, 5",
              [](const Call& c) {
                return CoreFft(c, TransformKind::kFromHalf, true);
              }),
    Composite("fft_fftshift(Tensor self, int[1]? dim=None)",
              "f32[3,4]; c64[5], [0]",
              [](const Call& c) { return Shift(c, false); }),
    Composite("fft_ifftshift(Tensor self, int[1]? dim=None)", "f32[3,4]",
              [](const Call& c) { return Shift(c, true); }),
    Composite("fft_fftfreq(int n, float d=1.0, *, ScalarType? dtype=None, ...)",
              "4; 5, 0.5", [](const Call& c) { return Frequencies(c, false); }),
    Composite(
        "fft_rfftfreq(int n, float d=1.0, *, ScalarType? dtype=None, ...)",
        "5, 0.5", [](const Call& c) { return Frequencies(c, true); }),
    Composite(FERRY_STFT(""),
              "f32[2,9], 4, 2, 3, f32[3], False, None, True; "
              "f32[7], 5, 2, None, None, True, False, False; "
              "c64[2,6], 4, 1, None, f32[4], True",
              Stft),
    Composite(
        FERRY_STFT("bool center=True, str pad_mode='reflect', "),
        "f32[1,6], 4, 2, None, f32[4], True, \"reflect\", False, None, True",
        Stft),
    Composite("istft(Tensor self, int n_fft, int? hop_length=None, "
              "int? win_length=None, Tensor? window=None, bool center=True, "
              "bool normalized=False, bool? onesided=None, int? length=None, "
              "bool return_complex=False)",
              "c64[2,3,4], 4, 2, None, f32[4]{0.2,1,0.9,0.4}; "
              "c64[4,3], 4, 1, None, None, False, True, False, 5, True",
              InverseStft),
};

#undef FERRY_FFT
#undef FERRY_STFT

}  // namespace

std::span<const OpDef> FourierOps() { return kFourierOps; }

}  // namespace ferry::ops
