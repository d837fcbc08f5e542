package feed

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/onnxtext"
	"github.com/smelt/smelt/onnx"
)

func madeUp(t *testing.T, inputs string, asked map[string]int, given ...string) ([]*value.Value, error) {
	t.Helper()
	model, err := onnx.Parse(onnxtext.Model("g(" + inputs + ") => (y) { y = Constant<value_int = 1>() }").Encode())
	if err != nil {
		t.Fatal(err)
	}
	ports, _, err := model.Ports(specialise.Options{})
	if err != nil {
		t.Fatal(err)
	}
	values := Values{}
	for _, argument := range given {
		if err := values.Add(argument, ports, nil); err != nil {
			t.Fatal(err)
		}
	}
	_, err = values.AddRandom(ports, asked)
	return values.Ordered(ports), err
}

const decoder = "int64[B,S] input_ids, int64[B,T] attention_mask, int64[B,S] position_ids, float[B,2,P,8] past_key"

func TestGuessedShapes(t *testing.T) {
	for inputs, want := range map[string]string{
		decoder:                       "[[1 16] [1 16] [1 16] [1 2 0 8]]",
		"float[?,?,?,?] image":        "[[1 3 224 224]]",
		"float[?,?,?,3] image":        "[[1 224 224 3]]",
		"float[S,batch,8] x":          "[[16 1 8]]",
		"float[N,num_samples] speech": "[[1 16000]]",
	} {
		values, err := madeUp(t, inputs, nil)
		if err != nil {
			t.Fatal(err)
		}
		var shapes [][]int
		for _, v := range values {
			shapes = append(shapes, v.Shape)
		}
		if fmt.Sprint(shapes) != want {
			t.Errorf("%s have the shapes %v, not %s", inputs, shapes, want)
		}
	}
}

func TestMadeUpValuesSuitTheGivenOnes(t *testing.T) {
	got, err := madeUp(t, decoder, map[string]int{"P": 3}, "input_ids=[[7, 8]]")
	want := onnxtext.Values("int64[1,2] {7, 8}, int64[1,5] {1, 1, 1, 1, 1}, int64[1,2] {3, 4}")
	if err != nil || !slices.EqualFunc(got[:3], want, value.Same) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestMadeUpValuesVaryButRepeat(t *testing.T) {
	a, _ := madeUp(t, "float[9] x, float[9] z, int64[1,999] ids", nil)
	b, _ := madeUp(t, "float[9] x, float[9] z, int64[1,999] ids", nil)
	ids := value.Elems[int64](a[2])
	if !slices.EqualFunc(a, b, value.Same) || value.Same(a[0], a[1]) || slices.Min(ids) != 0 || slices.Max(ids) != 25 {
		t.Errorf("got %v, then %v", a, b)
	}
}

func TestHugeInputsAreRefused(t *testing.T) {
	if _, err := madeUp(t, "float[N,N] x", map[string]int{"N": 1 << 20}); err == nil || !strings.Contains(err.Error(), `input "x"`) {
		t.Errorf("the error is %v", err)
	}
}
