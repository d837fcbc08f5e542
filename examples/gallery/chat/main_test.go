package main

import (
	"errors"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt"
)

func TestAConversation(t *testing.T) {
	if _, err := os.Stat("model/model.onnx"); errors.Is(err, fs.ErrNotExist) {
		t.Skip("the model needs exporting: see the comment of main.go")
	}
	c, err := open("model", "You are a helpful AI assistant.", sampler{}, smelt.LastLogits())
	if err != nil {
		t.Fatal(err)
	}
	defer c.model.Close()
	answer := func(err error) string {
		var text strings.Builder
		if err := errors.Join(err, c.answer(t.Context(), func(s string) { text.WriteString(s) })); err != nil {
			t.Fatal(err)
		}
		return text.String()
	}

	// The tokens and the answers are those of Transformers.
	err = c.ask("What is the capital of France?")
	if want := []int64{1, 9690, 198, 2683, 359, 253, 5356, 5646, 11173, 30, 2, 198, 1, 4093, 198, 1780, 314, 260, 3575, 282, 4649, 47, 2, 198, 1, 520, 9531, 198}; !slices.Equal(c.tokens, want) {
		t.Errorf("the prompt is %v, want %v", c.tokens, want)
	}
	if got := answer(err); got != "The capital of France is Paris." {
		t.Errorf("the first answer is %q", got)
	}
	const second = "The capital of Italy is Rome."
	if got := answer(c.ask("And of Italy?")); got != second {
		t.Errorf("the second answer is %q", got)
	}
	if got := answer(c.retry()); got != second {
		t.Errorf("tried again, it is %q", got)
	}
}

func TestSamplingKeepsToTheNucleus(t *testing.T) {
	s := sampler{temperature: 0.5, topP: 0.85, random: rand.New(rand.NewPCG(1, 2))}
	var logits []float32
	for _, p := range []float64{0.1, 0.6, 0, 0.3} {
		logits = append(logits, float32(s.temperature*math.Log(p)))
	}
	var counts [4]int
	for range 3000 {
		counts[s.draw(logits)]++
	}
	if counts[0]+counts[2] > 0 || counts[1] < 1900 || counts[3] < 900 {
		t.Errorf("the tokens were drawn %v times, want about 0, 2000, 0 and 1000", counts)
	}
}
