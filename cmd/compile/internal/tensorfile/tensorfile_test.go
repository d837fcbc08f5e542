package tensorfile

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/onnxtext"
	"github.com/smelt/smelt/onnx"
)

func portsOf(t *testing.T, inputs string) []specialise.Port {
	t.Helper()
	model, err := onnx.Parse(onnxtext.Model("g(" + inputs + ") => (y) { y = Constant<value_int = 1>() }").Encode())
	if err != nil {
		t.Fatal(err)
	}
	ports, _, err := model.Ports(specialise.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return ports
}

// A reading is a file, the inputs it is read for, and the values it gives, or after a ! part of the error.
type reading struct{ inputs, file, want string }

func checkReadings(t *testing.T, extension string, readings []reading) {
	path := filepath.Join(t.TempDir(), "f"+extension)
	for _, r := range readings {
		if err := os.WriteFile(path, []byte(r.file), 0o666); err != nil {
			t.Fatal(err)
		}
		got, err := Read(path, portsOf(t, r.inputs), func(string) {})
		if cause, refused := strings.CutPrefix(r.want, "!"); refused {
			if err == nil || !strings.Contains(err.Error(), cause) || strings.Count(err.Error(), path) != 1 {
				t.Errorf("%q for %s: the error is %v, and should name the file once and say %q", r.file, r.inputs, err, cause)
			}
			continue
		}
		want := onnxtext.Values(r.want)
		if err != nil || len(got) != len(want) {
			t.Errorf("%q for %s gives %d values, %v", r.file, r.inputs, len(got), err)
			continue
		}
		for i := range want {
			if !value.Same(got[i].Value, want[i]) {
				t.Errorf("%q for %s gives %s, not %s", r.file, r.inputs, Summary(got[i].Value), Summary(want[i]))
			}
		}
	}
}

func TestCSVDialects(t *testing.T) {
	var readings []reading
	for _, file := range []string{
		"1.5,2\n3,-4\n",
		"1.5,2\r3,-4",
		"\ufeffa,b\r\n1.5,2\r\n3,-4\r\n",
		"sep=;\r\na;b\r\n1,5;2\r\n3;-4",
		"Export of 2024, final\n\nx,y,\n\"1.5\", 2,\n,,\n3,-4,\n",
		"# made by savetxt, 2 columns\n1.500e+00  2.000e+00\n 3.000e+00 -4.000e+00\n",
		"a\tb\n1.5\t2\n3\t-4\n",
		",0,1\n0,1.5,2\n1,3,-4\n",
		"\"\",\"V1\",\"V2\"\n\"1\",1.5,2\n\"2\",3,-4\n",
	} {
		readings = append(readings, reading{"float[N,2] x", file, "float[2,2] {1.5, 2, 3, -4}"})
	}
	checkReadings(t, ".csv", readings)
}

func TestCSV(t *testing.T) {
	checkReadings(t, ".csv", []reading{
		{"float[N] x", "1\n2\n3\n", "float[3] {1, 2, 3}"},
		{"float[N] x", "1,2,3\n", "float[3] {1, 2, 3}"},
		{"float x", "7", "float {7}"},
		{"float[N,3] x", "1\n2\n3\n", "float[1,3] {1, 2, 3}"},
		{"float[N,1,2,2] x", "1,2,3,4\n5,6,7,8\n", "float[2,1,2,2] {1, 2, 3, 4, 5, 6, 7, 8}"},
		{"float[N,1,2,2] x", "1,2\n3,4\n", "float[1,1,2,2] {1, 2, 3, 4}"},
		{"int64[B,S] x", "1.0,2e1,9007199254740993\n", "int64[1,3] {1, 20, 9007199254740993}"},
		{"bool[N] x", "TRUE,False,1.0\n", "bool[3] {1, 0, 1}"},
		{"string[N] x", "a b\n# c\n\"d, e\"\n", `string[3] {"a b", "# c", "d, e"}`},
		{"float[N,1] age, string[N] city", "id,City,age\n1,New York,30\n2,,4.5\n", `float[2,1] {30, 4.5}, string[2] {"New York", ""}`},
		{"float[N] x", "1,234;0,5\n", "float[2] {1.234, 0.5}"},
		{"float[N] x", "1.234;0.5\n", "float[2] {1.234, 0.5}"},

		{"float[N] x", "1,234;5\n", `!line 1, column 1: "1,234" could be read in two ways`},
		{"int64[N] x", "5;1.000\n", `!line 1, column 2: "1.000" could be read in two ways`},
		{"float[N,3] x", "0,1,2\n5,6,7\n", "!line 1 may be data or the numbers of the columns"},
		{"float[N,2] x", "#N/A,1\n2,3\n", `!line 1, column 1: "#N/A" is not`},
		{"float[N,2] x", "1,2\n\n3\n", "!line 3 has 1 values, but line 1 has 2"},
		{"float[N,3] x", "1,,3\n", "!line 1, column 2: the cell is empty"},
		{"float[N,2] x", "1,2,3,4\n", "!1 rows by 4 columns does not fit float32[N, 2]"},
		{"float[B,S,2] x", "1,2\n3,4\n", "!in several ways"},
		{"uint8[N] x", "256", `!"256" is not a value of type uint8`},
		{"int32[N] x", "1.5", `!"1.5" is not a value of type int32`},
		{"float[N] a, float[N] b", "a,b,a\n1,2,3\n", "!two columns of that name"},
		{"float[N] a, float[N] b", "1\n", "!say which input it is"},
		{"float[N] x", "\xff\xfe1\x00", "!not UTF-8"},
		{"float[N] x", "\n", "!it is empty"},
	})
}

func TestCSVStrings(t *testing.T) {
	checkReadings(t, ".csv", []reading{
		{"string[N] text", "a\nb\nText\nc\n", `string[4] {"a", "b", "Text", "c"}`},
		{"string[N] text", "text\na\ntext\nb\n", `string[3] {"a", "text", "b"}`},
		{"string[N] text", "text\r\none, two\r\na;b\r\n", `string[2] {"one, two", "a;b"}`},
		{"string[N] text", "Export\n\nlabel,text\nno,a\n", `string[1] {"a"}`},
		{"string[N] a, string[N] b", "Export, final\na,b\nx,y\n", `string[1] {"x"}, string[1] {"y"}`},
		{"string[N] x", "\"\"\r\n\" a \"\r\n b \r\n\"\"\r\n", `string[4] {"", " a ", "b", ""}`},
		{"string[N] x", "\"two\nlines \"\n  \" é\"", `string[2] {"two\nlines ", " é"}`},
		{"string[N,2] x", "a,\n\"\",\"\"\n,b\n", `string[3,2] {"a", "", "", "", "", "b"}`},
		{"string[N] s, float[N] v", "\" s\",v\n\" \",\" 1.5\"\n", `string[1] {" "}, float[1] {1.5}`},
		{"float[N,2] x", "\"1\",\"2\"\n\"\",\"\"\n", "float[1,2] {1, 2}"},

		{"string[N,2] x", "a,b\nc\n", "!line 2 has 1 values, but line 1 has 2"},
	})
}

func TestSurprisesAreNoted(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f.csv")
	for _, r := range []reading{
		{"float[N] x", "Title\n\nx\n\n1\n# comment\n2\n\n\n", ""},
		{"string[N] x", "\"a\n\nb\"\nc\n", ""},
		{"string[N] x", "\"a\nb\"\r\n\r\nc\r\n", "line 3 is empty"},
		{"string[N] x", "a\nx\nb", "line 2 has the input's name"},
		{"float[N] a, float[N] b", "a,b\n1,2\n,\n3,4\n\n5,6", "line 3 and 1 more are empty"},
	} {
		os.WriteFile(path, []byte(r.file), 0o666)
		var notes []string
		_, err := Read(path, portsOf(t, r.inputs), func(note string) { notes = append(notes, note) })
		if err != nil || len(notes) != min(len(r.want), 1) || !strings.Contains(strings.Join(notes, ""), r.want) {
			t.Errorf("%q gives the notes %q and %v, want %q", r.file, notes, err, r.want)
		}
	}
}

func TestJSON(t *testing.T) {
	checkReadings(t, ".json", []reading{
		{"float[N,2] x", "\ufeff[[1, 0.1], [\"3\", -Infinity]]", "float[2,2] {1, 0.1, 3, -inf}"},
		{"int64[N] ids, bool[N] mask", `{"mask": [1, false], "label": "NaN", "ids": [9007199254740993, 2.0]}`, "int64[2] {9007199254740993, 2}, bool[2] {1, 0}"},
		{"float[N] x", `{"data": [1]}`, "float[1] {1}"},
		{"float[B,2,P,4] past", `[[[], []]]`, "float[1,2,0,4] {}"},
		{"string[N] x", `["NaN \" Infinity"]`, `string[1] {"NaN \" Infinity"}`},
		{"seq(int64[N]) s", `[[1], [2, 3]]`, "seq(int64[1] {1}, int64[2] {2, 3})"},

		{"float[N,2] x", "[[1, 2], [3]]", "!at [0] is an array of 2, but at [1] is an array of 1"},
		{"float[N] x", "[1, [2]]", "!at [1]: an array of 1 is not a value"},
		{"float[N] x", "[1, null]", "!at [1]: null is not"},
		{"float[N] x", "[1e39]", `!"1e39" is not a value of type float32`},
		{"int64[N] x", "[9007199254740993.0]", "!is not a value of type int64"},
		{"float[N] x", "[1]\n[2]\n", "!line 2 is not JSON"},
		{"float[N] input_ids, float[N] mask", `{"input_id": [1], "mask": [1]}`, `!holds "input_id", which is no input; did you mean "input_ids"?`},
		{"float[N] x", `{"p": [1], "q": [1]}`, `!it holds "p" and "q", and not "x"`},
	})
}

func npy(descr, fortran, shape, data string) string {
	dict := "{'descr': " + descr + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n"
	return npyMagic + "\x01\x00" + string([]byte{byte(len(dict)), 0}) + dict + data
}

func TestNPY(t *testing.T) {
	const version3 = npyMagic + "\x03\x00\x32\x00\x00\x00" + `{"shape":(1,),"fortran_order":False,"descr":"|u1"}`
	checkReadings(t, ".npy", []reading{
		{"int16[A,B] x", npy("'>i2'", "True", "(2, 3)", "\x00\x01\x00\x04\x00\x02\x00\x05\x00\x03\x01\x00"), "int16[2,3] {1, 2, 3, 4, 5, 256}"},
		{"uint8[A,B,C] x", npy("'|u1'", "True", "(2L, 2L, 2L)", "\x00\x04\x02\x06\x01\x05\x03\x07"), "uint8[2,2,2] {0, 1, 2, 3, 4, 5, 6, 7}"},
		{"float x", npy("'<f2'", "False", "()", "\x00\x3e"), "float {1.5}"},
		{"float[N] x", npy("'<f8'", "False", "(0,)", ""), "float[0] {}"},
		{"string[N] x", npy("'>U2'", "False", "(1,)", "\x00\x00\x00\xe9\x00\x00\x00\x00"), `string[1] {"é"}`},
		{"bool[N] x", npy("'|b1'", "False", "(2,)", "\x00\xff"), "bool[2] {0, 1}"},
		{"int64[N] x", version3 + "\x07", "int64[1] {7}"},
		{"bfloat16[N] x", npy("'<V2'", "False", "(2,)", "\x80\x3f\x00\xc0"), "bfloat16[2] {1, -2}"},
		{"float[N] x", npy("'|V2'", "False", "(1,)", "\x80\x3f"), "float[1] {1}"},
		{"int4[N] x", npy("'<V1'", "False", "(2,)", "\x01\x0e"), "int4[2] {1, -2}"},
		{"float[N] x", npy("'<f1'", "False", "(1,)", "\x3c"), "float[1] {1}"},
		{"float[N] x", npy("'<V1'", "False", "(1,)", "\x38"), "!NumPy's V1"},

		{"float[N] x", npy("'<f4'", "False", "(2,)", "1234"), "!not the 8 bytes"},
		{"float[N] x", npy("'<f4'", "False", "(99999999999999999999, 9)", ""), "!takes over 8 GiB"},
		{"float[N] x", npy("'|O'", "False", "(1,)", ""), "!pickled"},
		{"float[N] x", npy("[('a', '<f4')]", "False", "(1,)", "1234"), "!records"},
		{"float[N] x", "1,2,3", "!not a .npy file"},
	})
}

func TestOnlyLosslessChangesOfTypeHappen(t *testing.T) {
	for _, c := range []struct {
		from string
		to   dtype.Type
		want string
	}{
		{"double[3] {0.5, -inf, 16777216}", dtype.Float32, "float[3] {0.5, -inf, 16777216}"},
		{"int64[2] {0, 1}", dtype.Bool, "bool[2] {0, 1}"},
		{"float[1] {-3}", dtype.Int8, "int8[1] {-3}"},
		{"int64[1] {9007199254740993}", dtype.Uint64, "uint64[1] {9007199254740993}"},
		{"double[1] {0.1}", dtype.Float32, ""},
		{"int32[1] {16777217}", dtype.Float32, ""},
		{"int64[1] {9007199254740993}", dtype.Float64, ""},
		{"int64[1] {9223372036854775807}", dtype.Float64, ""},
		{"int64[1] {-1}", dtype.Uint64, ""},
		{"int64[1] {2}", dtype.Bool, ""},
		{"float[1] {nan}", dtype.Int32, ""},
	} {
		got, err := convert(onnxtext.Values(c.from)[0], graph.Tensor(c.to))
		if (err != nil) != (c.want == "") || err == nil && !value.Same(got, onnxtext.Values(c.want)[0]) {
			t.Errorf("%s as %v gives %v, %v", c.from, c.to, got, err)
		}
	}
}

// Each file is read back as it was written, and then with damage, which must cause no panic.
func TestWrittenFilesAreReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for inputs, text := range map[string]string{
		"float[A,B] x":  "float[2,2] {0.1, -inf, 1e-45, 3}",
		"bfloat16[A] x": "bfloat16[2] {1.5, -256}",
		"uint64 x":      "uint64 {18446744073709551615}",
		"string[A] x":   `string[3] {"<é>", "", "a\"b"}`,
		"bool[A,B,3] x": "bool[1,0,3] {}",
	} {
		want, ports := onnxtext.Values(text)[0], portsOf(t, inputs)
		for _, extension := range []string{".npy", ".npz", ".pb", ".json"} {
			path := filepath.Join(t.TempDir(), "f"+extension)
			if err := Write(path, []Named{{"x", want}}); err != nil {
				t.Fatal(err)
			}
			if got, err := Read(path, ports, nil); err != nil || !value.Same(got[0].Value, want) {
				t.Errorf("%s comes back from %s as %v, %v", text, extension, got, err)
			}
			data, _ := os.ReadFile(path)
			for range 200 {
				damaged := []byte(string(data))
				damaged[random.IntN(len(data))] = "\x00\xff09,[(' "[random.IntN(9)]
				if c, err := formats[extension].read(damaged[:len(data)-random.IntN(2)*random.IntN(len(data))], ports, nil); err == nil {
					c.decode(ports)
				}
			}
		}
	}
}

func TestSummary(t *testing.T) {
	for text, want := range map[string]string{
		"float[2,6] {nan, 1, 2, 3, 4, 5, 6, 7, 10, 8, 9, 0}": "float32[2 6]  min 0, mean 5, max 10 at [1 2], 1 NaN\n  NaN 1 2 3 4 5 6 7 10 8 ...",
		`seq(string {"a"}, string[0] {})`:                    "sequence of 2\n  string[]\n    \"a\"\n  string[0]",
	} {
		if got := Summary(onnxtext.Values(text)[0]); got != want {
			t.Errorf("%s is summed up as\n%s", text, got)
		}
	}
}
