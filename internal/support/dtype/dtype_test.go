package dtype

import (
	"math"
	"testing"

	"github.com/x448/float16"
)

var nan, inf, minusZero = math.NaN(), math.Inf(1), math.Copysign(0, -1)

func same(a, b float64) bool {
	return a == b && math.Signbit(a) == math.Signbit(b) || math.IsNaN(a) && math.IsNaN(b)
}

func narrowFloats() (types []Type) {
	for t := range count {
		if t.IsFloat() && t.Bits() < 32 {
			types = append(types, t)
		}
	}
	return types
}

func TestNamesAndNumbers(t *testing.T) {
	for typ := Float32; typ < count; typ++ {
		named, _ := Named(typ.String())
		numbered, _ := FromONNX(int64(typ))
		if named != typ || numbered != typ {
			t.Errorf("%v is %v by name and %v by number", typ, named, numbered)
		}
	}
	for code, want := range map[int64]Type{1: Float32, 7: Int64, 9: Bool, 16: BFloat16, 22: Int4, 26: Int2, 0: Invalid, -1: Invalid, 257: Invalid} {
		if got, err := FromONNX(code); got != want || (err != nil) != (want == Invalid) {
			t.Errorf("FromONNX(%d) = %v, %v", code, got, err)
		}
	}
	if Of[float32]() != Float32 || Of[byte]() != Uint8 || Of[string]() != String || Of[int]() != Invalid {
		t.Error("Of does not follow Go's names")
	}
}

func TestLimits(t *testing.T) {
	for _, c := range []struct {
		t                       Type
		lowest, highest, finite float64
	}{
		{Bool, 0, 1, 1}, {Int2, -2, 1, 1}, {Uint4, 0, 15, 15}, {Int8, -128, 127, 127},
		{Int64, math.MinInt64, math.MaxInt64, math.MaxInt64}, {Uint64, 0, math.MaxUint64, math.MaxUint64},
		{Float64, -inf, inf, math.MaxFloat64}, {Float32, -inf, inf, math.MaxFloat32},
		{Float16, -inf, inf, 65504}, {BFloat16, -inf, inf, 0x1.fep127}, {Float8E5M2, -inf, inf, 57344},
		{Float8E4M3FN, -448, 448, 448}, {Float8E4M3FNUZ, -240, 240, 240}, {Float8E5M2FNUZ, -57344, 57344, 57344},
		{Float4E2M1, -6, 6, 6}, {Float8E8M0, 0x1p-127, 0x1p127, 0x1p127},
	} {
		lowest, highest := c.t.Float(c.t.Lowest()), c.t.Float(c.t.Highest())
		if lowest != c.lowest || highest != c.highest || c.t.MaxFinite() != c.finite {
			t.Errorf("%v spans %g to %g, and is finite to %g", c.t, lowest, highest, c.t.MaxFinite())
		}
	}
}

func TestHalvesAgreeWithOracles(t *testing.T) {
	for code := range uint64(1 << 16) {
		if got, want := Float16.Float(code), float64(float16.Frombits(uint16(code)).Float32()); !same(got, want) {
			t.Fatalf("float16 %#x is %g, want %g", code, got, want)
		}
		if got, want := BFloat16.Float(code), Float32.Float(code<<16); !same(got, want) {
			t.Fatalf("bfloat16 %#x is %g, want %g", code, got, want)
		}
	}
	for bits := uint64(0); bits < 1<<32; bits += 4099 {
		x := math.Float32frombits(uint32(bits))
		if got, want := Float16.Float(Float16.FromFloat(float64(x))), float64(float16.Fromfloat32(x).Float32()); !same(got, want) {
			t.Fatalf("%g rounds to %g, want %g", x, got, want)
		}
	}
}

func TestNarrowFloatsRoundToNearestEven(t *testing.T) {
	for _, typ := range narrowFloats() {
		for code := range formats[typ].largest {
			middle := (typ.Float(code) + typ.Float(code+1)) / 2
			tie := code + code&1
			if typ == Float8E8M0 {
				tie = code + 1 // it has no fraction that could be even
			}
			for x, want := range map[float64]uint64{math.Nextafter(middle, 0): code, middle: tie, math.Nextafter(middle, inf): code + 1} {
				if got := typ.FromFloat(x); got != want {
					t.Fatalf("%g is %#x as a %v, want %#x", x, got, typ, want)
				}
			}
		}
	}
}

func TestNarrowFloatsSurviveCastsAndText(t *testing.T) {
	for _, typ := range narrowFloats() {
		for code := range uint64(1) << typ.Bits() {
			x := typ.Float(code)
			parsed, err := typ.Parse(typ.Format(code))
			if err != nil || !same(typ.Float(parsed), x) || !same(typ.Float(typ.Cast(Float32, Float32.Cast(typ, code))), x) {
				t.Fatalf("%v %#x, printed as %s, does not come back: %v", typ, code, typ.Format(code), err)
			}
		}
	}
}

func TestCasts(t *testing.T) {
	for _, c := range []struct {
		from Type
		x    string
		to   Type
		want string
	}{
		{Float32, "-2.9", Int32, "-2"},
		{Float32, "nan", Int32, "0"},
		{Float32, "3e9", Int32, "2147483647"},
		{Float32, "-inf", Int64, "-9223372036854775808"},
		{Float64, "9223372036854775808", Int64, "9223372036854775807"},
		{Float64, "1e19", Uint64, "10000000000000000000"},
		{Float32, "-1", Uint32, "0"},
		{Float32, "300", Uint8, "44"},
		{Float32, "-1", Uint8, "255"},
		{Float32, "nan", Bool, "true"},
		{Float32, "-0", Bool, "false"},
		{Int32, "256", Bool, "true"},
		{Bool, "true", Float16, "1"},
		{Int32, "200", Int8, "-56"},
		{Int8, "9", Int4, "-7"},
		{Int4, "-1", Uint16, "65535"},
		{Int8, "-1", Uint2, "3"},
		{Int64, "-9223372036854775808", Float32, "-9.223372e+18"},
		{Uint64, "18446744073709551615", Float32, "1.8446744e+19"},
		// 2^60 + 2^36 + 1 is just past a tie, which a float64 on the way would hide.
		{Int64, "1152921573326323713", Float32, "1.1529216e+18"},
		{Float32, "65519.996", Float16, "65504"},
		{Float32, "65520", Float16, "inf"},
		{Float32, "464", Float8E4M3FN, "448"},
		{Float32, "465", Float8E4M3FN, "nan"},
		{Float32, "-1e-9", Float8E4M3FN, "-0"},
		{Float32, "-1e-9", Float8E4M3FNUZ, "0"},
		{Float32, "-inf", Float8E5M2FNUZ, "nan"},
		{Float32, "-inf", Float4E2M1, "-6"},
	} {
		bits, err := c.from.Parse(c.x)
		if got := c.to.Format(c.to.Cast(c.from, bits)); err != nil || got != c.want {
			t.Errorf("%v %s as %v is %s (%v), want %s", c.from, c.x, c.to, got, err, c.want)
		}
	}
	if got := Int4.FromInt(-1); got != 0xff {
		t.Errorf("int4 -1 is stored as %#x, not sign-extended", got)
	}
	if !same(Float16.Float(Float16.FromFloat(minusZero)), minusZero) || !math.IsNaN(BFloat16.Float(BFloat16.FromFloat(nan))) {
		t.Error("a special value is lost")
	}
}

func TestParseRefusesWhatDoesNotFit(t *testing.T) {
	for typ, texts := range map[Type][]string{
		Int8: {"128", "-129", "1.5", ""}, Int4: {"8", "-9"}, Int2: {"2", "-3"}, Uint2: {"4", "-1"}, Bool: {"2"},
		Float32: {"1e39", "x"}, Float16: {"65520"}, Float8E4M3FN: {"inf"}, Float4E2M1: {"nan"}, Float8E8M0: {"0", "-1"},
		String: {"1"}, Complex64: {"1"},
	} {
		for _, text := range texts {
			if bits, err := typ.Parse(text); err == nil {
				t.Errorf("%q reads as the %v %#x", text, typ, bits)
			}
		}
	}
}

func TestStoreTouchesOneElement(t *testing.T) {
	for _, typ := range []Type{Int4, Float16, Int32, Float64} {
		data := make([]byte, 3*typ.Size())
		typ.Store(data, 1, typ.FromInt(-3))
		if typ.Load(data, 0) != 0 || typ.Int(typ.Load(data, 1)) != -3 || typ.Load(data, 2) != 0 {
			t.Errorf("%v stores %x", typ, data)
		}
	}
}
