package main

import (
	"bytes"
	"errors"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestWritesDownASentence(t *testing.T) {
	if _, err := os.Stat("model/encoder_model.onnx"); errors.Is(err, fs.ErrNotExist) {
		t.Skip("the model needs exporting: see the comment of main.go")
	}
	const sentence = "this is a test of speech recognition"
	sound, err := exec.Command("sh", "-c", "espeak-ng -s 140 --stdout '"+sentence+"' | sox -R -t wav - -t s16 -L -r 16000 -c 1 -").Output()
	if err != nil {
		t.Skipf("the speech comes from espeak-ng and sox: %v", err)
	}
	w, err := open("model")
	if err != nil {
		t.Fatal(err)
	}
	heard := regexp.MustCompile(`^ This is a test o[fn] speech recognition\.\n$`) // Transformers hears "on" too
	var text strings.Builder
	if err := w.transcribe(t.Context(), bytes.NewReader(sound), &text); err != nil || !heard.MatchString(text.String()) {
		t.Errorf("got %q, %v", text.String(), err)
	}
}

// The features are those that Transformers gives for a second of a rising tone.
func TestLogMel(t *testing.T) {
	samples := make([]float64, windowSamples)
	for i := range sampleRate {
		samples[i] = math.Sin(float64(i*i) / 16000)
	}
	features := logMel(samples, 80)
	for at, want := range map[[2]int]float64{{1, 0}: 1.3247, {13, 10}: 1.5790, {50, 50}: 1.5105, {68, 99}: 1.4591, {79, 100}: 0.5635, {3, 2000}: -0.4127} {
		if got := features[at[0]*frames+at[1]]; math.Abs(float64(got)-want) > 1e-3 {
			t.Errorf("band %d of frame %d is %g, want %g", at[0], at[1], got, want)
		}
	}
}
