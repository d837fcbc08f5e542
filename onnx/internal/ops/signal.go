package ops

import (
	"math"
	"math/cmplx"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() {
	register(importer.Ops{
		"DFT":             {17: dft},
		"STFT":            {17: stft},
		"HannWindow":      {17: cosineWindow(0.5, -0.5)},
		"BlackmanWindow":  {17: cosineWindow(0.42, -0.5, 0.08)},
		"HammingWindow":   {17: cosineWindow(25.0/46, -21.0/46), 29: hammingWindow},
		"MelWeightMatrix": {17: melWeightMatrix},
	})
}

// A signal has time on its last axis but one. Its last axis holds a real part, and perhaps an
// imaginary one.

// spectrum is the forward transform of a signal, in float64: all of its bins, or one side's.
func spectrum(n *Node, x *Value, oneSided bool) *Value {
	time, last := x.Rank()-2, x.Rank()-1
	length, parts, two := x.Shape[time], x.Shape[last], dim.Const(2)
	n.Require(graph.Exceeds(dim.One, length), "it cannot transform a signal of length {}", length)
	n.Require(parts.Plus(-1).Mul(parts.Plus(-2)), "its last axis has size {}, but must have 1 for real numbers or 2 for complex ones", parts)
	side := length.Div(two).Plus(1)
	bins := side
	if !oneSided || parts != dim.One {
		x, bins = n.Resized(x, last, two), length
	}
	rows := n.Reshape(n.Cast(x, dtype.Float64), dim.Product(x.Shape[:time]...), length, x.Shape[last])
	var y *Value
	if len(parts.Terms()) == 0 && length.AtMost(dim.Const(longestDirect)) && len(length.Terms()) == 0 {
		y = directSpectrum(n, rows, int(bins.Offset()))
	} else {
		y = n.Call("Fourier", graph.Tensor(dtype.Float64, rows.Shape[0], bins, two), rows)
	}
	if y = n.Reshape(y, append(slices.Clone(x.Shape[:time]), bins, two)...); oneSided {
		return n.Slice(y, time, dim.Expr{}, side)
	}
	return y
}

// longestDirect covers the frames of vocoders, for which a product is no slower than an FFT.
const longestDirect = 32

// directSpectrum transforms short signals by the definition.
//
// Exporters spell a phase as atan(im/re), corrected by the sign of im, which is wrong on the real
// axis: (0, 0) gives NaN, and (-1, 0) gives -π. ONNX Runtime's rounding keeps bins off that axis, and
// published vocoders depend on it. So here too the sine of a multiple of π stays as it is rounded,
// and the first bin is turned by an angle far below a float64's precision.
func directSpectrum(n *Node, rows *Value, bins int) *Value {
	length, parts := int(rows.Shape[1].Offset()), int(rows.Shape[2].Offset())
	var turns []complex128
	for t := range length {
		for _, part := range []complex128{1, 1i}[:parts] {
			for bin := range bins {
				turns = append(turns, part*cmplx.Rect(1, -2*math.Pi*float64(t*bin)/float64(length)-0x1p-60))
			}
		}
	}
	matrix := n.Const(value.Of(value.Cast[float64](turns), length*parts, 2*bins))
	return n.MatMul(n.Reshape(rows, rows.Shape[0], matrix.Shape[0]), matrix)
}

func conjugate(n *Node, x *Value) *Value {
	return n.Where(n.Equal(n.Index(x.Shape, x.Rank()-1), 1), n.Neg(x), x)
}

func dft(n *Node) {
	x, axis := n.In(0), n.Int("axis", 1)
	if n.Opt(2) != nil {
		axis = n.ConstAxes(n.Reshape(n.In(2)))[0]
	} else if n.Opset >= 20 {
		axis = -2
	}
	time, last := x.Rank()-2, x.Rank()-1
	if axis = importer.Axis(axis, x.Rank()); axis == last {
		graph.Failf("it cannot transform along the last axis, which holds the parts of each number")
	}
	inverse, oneSided, length := n.Flag("inverse", false), n.Flag("onesided", false), x.Shape[axis]
	if n.Opt(1) != nil {
		length = n.Size(n.OneSize(n.In(1)))
	} else if inverse && oneSided {
		length = length.Plus(-1).Times(2)
	}
	y := n.Resized(n.MoveAxis(n.Widen(x), axis, time), time, length)
	if inverse && oneSided { // the bins of the other side mirror those that are given
		bin := n.Iota(length)
		mirror := n.Sub(length, bin)
		y = n.Take(y, time, n.Min(bin, mirror))
		y = n.Where(n.Along(n.Less(mirror, bin), time, y.Rank()), conjugate(n, y), y)
	}
	if !inverse {
		y = spectrum(n, y, oneSided)
	} else if y = n.Div(conjugate(n, spectrum(n, conjugate(n, y), false)), length); oneSided {
		y = n.Slice(y, last, dim.Expr{}, dim.One)
	}
	n.Return(n.Cast(n.MoveAxis(y, time, axis), x.Elem))
}

func stft(n *Node) {
	x, step, window := n.Widen(n.In(0)), n.OneSize(n.In(1)), n.Opt(2)
	if x.Rank() == 2 { // as exporters write a real signal
		x = n.Unsqueeze(x, 2)
	} else if x.Rank() != 3 {
		graph.Failf("the signal is %v, but must have rank 3", x.Type)
	}
	length := x.Shape[1]
	if n.Opt(3) != nil {
		length = n.Size(n.OneSize(n.In(3)))
	} else if window != nil {
		length = window.Len()
	}
	n.Require(graph.Exceeds(dim.One, step), "its frame step is {}, but must be positive", step)
	n.Require(graph.Exceeds(length, x.Shape[1]), "a frame of {} does not fit in a signal of {}", length, x.Shape[1])
	count := n.Size(x.Shape[1].Sub(length).Div(n.Size(step)).Plus(1))
	frames := n.Take(x, 1, n.Add(n.Mul(n.Unsqueeze(n.Iota(count), 1), step), n.Iota(length)))
	if window != nil {
		frames = n.Mul(frames, n.Unsqueeze(n.Widen(n.Conform(window, "the window", length)), 1))
	}
	n.Return(n.Cast(spectrum(n, frames, n.Flag("onesided", true)), n.In(0).Elem))
}

// cosineWindow is the sum of the harmonics of one period, with the given weights.
func cosineWindow(weights ...float64) importer.Build {
	return func(n *Node) {
		size := n.Size(n.OneSize(n.In(0)))
		period := size
		if !n.Flag("periodic", true) {
			period = size.Plus(-1)
		}
		angle := n.Div(n.Mul(n.Cast(n.Iota(size), dtype.Float64), 2*math.Pi), period)
		y := n.Of(dtype.Float64, weights[0])
		for k := 1; k < len(weights); k++ {
			y = n.Add(y, n.Mul(n.Apply("cos", n.Mul(angle, k)), weights[k]))
		}
		n.Return(n.Cast(y, n.Elem("output_datatype", dtype.Float32)))
	}
}

func hammingWindow(n *Node) { cosineWindow(n.Float("alpha", 0.54), -n.Float("beta", 0.46))(n) }

// melWeightMatrix gives each band a triangle over the bins, from the peak of the band before to
// that of the next.
func melWeightMatrix(n *Node) {
	number := func(i int) *Value { return n.Cast(n.Reshape(n.In(i)), dtype.Float64) }
	ramp := func(size dim.Expr) *Value { return n.Cast(n.Iota(size), dtype.Float64) }
	bands, bins := n.Size(n.OneSize(n.In(0))), n.Size(n.OneSize(n.In(1))).Div(dim.Const(2)).Plus(1)

	const knee = 700 // hertz; mels are proportional to log(1 + hertz/knee)
	low, high := n.Apply("log1p", n.Div(number(3), knee)), n.Apply("log1p", n.Div(number(4), knee))
	mels := n.Add(n.Mul(ramp(bands.Plus(2)), n.Div(n.Sub(high, low), bands.Plus(2))), low)
	peaks := n.Floor(n.Div(n.Mul(n.Mul(n.Apply("expm1", mels), knee), n.Add(number(1), 1)), number(2)))

	left, peak, right := n.Slice(peaks, 0, dim.Expr{}, bands), n.Slice(peaks, 0, dim.One, bands), n.Slice(peaks, 0, dim.Const(2), bands)
	bin := n.Unsqueeze(ramp(bins), 1)
	foot := n.Where(n.Less(bin, peak), left, right)
	slope := n.Div(n.Abs(n.Sub(bin, peak)), n.Max(n.Abs(n.Sub(foot, peak)), 1))
	n.Return(n.Cast(n.Max(n.Sub(1, slope), 0), n.Elem("output_datatype", dtype.Float32)))
}
