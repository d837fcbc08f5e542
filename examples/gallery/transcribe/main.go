// Transcribe writes down speech with Whisper. It reads 16-bit mono samples at 16 kHz.
//
//	optimum-cli export onnx --model openai/whisper-tiny transcribe/model
//	ffmpeg -i talk.mp3 -f s16le -ac 1 -ar 16000 - | go run ./transcribe transcribe/model
//
// It takes 30 seconds at a time, so a word that straddles two of those may be lost.
package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/smelt/smelt"
	"github.com/sugarme/tokenizer"
	"github.com/sugarme/tokenizer/pretrained"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: transcribe FOLDER < SAMPLES")
	}
	w, err := open(os.Args[1])
	if err == nil {
		err = w.transcribe(context.Background(), os.Stdin, os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}

type whisper struct {
	encoder, decoder *smelt.Model
	tokenizer        *tokenizer.Tokenizer

	// These come from generation_config.json. A model for English alone has no languages and no tasks.
	Start           int64            `json:"decoder_start_token_id"`
	End             int64            `json:"eos_token_id"`
	NoTimestamps    int64            `json:"no_timestamps_token_id"`
	Languages       map[string]int64 `json:"lang_to_id"`
	Tasks           map[string]int64 `json:"task_to_id"`
	Suppressed      []int            `json:"suppress_tokens"`
	SuppressedFirst []int            `json:"begin_suppress_tokens"`
	MaxLength       int              `json:"max_length"`
}

func open(folder string) (w *whisper, err error) {
	config, err := os.ReadFile(filepath.Join(folder, "generation_config.json"))
	if err == nil {
		err = json.Unmarshal(config, &w)
	}
	if err == nil {
		w.tokenizer, err = pretrained.FromFile(filepath.Join(folder, "tokenizer.json"))
	}
	if err == nil {
		w.encoder, err = smelt.Open(filepath.Join(folder, "encoder_model.onnx"))
	}
	if err == nil {
		w.decoder, err = smelt.Open(filepath.Join(folder, "decoder_model_merged.onnx"), smelt.LastLogits())
	}
	return w, err
}

// transcribe writes a line for each window of the sound.
func (w *whisper) transcribe(ctx context.Context, sound io.Reader, to io.Writer) error {
	for {
		data, err := io.ReadAll(io.LimitReader(sound, 2*windowSamples))
		if err != nil || len(data) < 2 {
			return err
		}
		samples := make([]float64, windowSamples)
		for i := range len(data) / 2 {
			samples[i] = float64(int16(binary.LittleEndian.Uint16(data[2*i:]))) / -math.MinInt16
		}
		bands := w.encoder.Inputs()[0].Shape[1].Size
		if bands < 0 {
			bands = 80
		}
		encoded, err := w.encoder.Run(ctx, smelt.Values{"input_features": smelt.Tensor(logMel(samples, bands), 1, bands, frames)})
		if err != nil {
			return err
		}
		tokens, err := w.decode(ctx, encoded["last_hidden_state"])
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintln(to, w.tokenizer.Decode(tokens, true)); err != nil {
			return err
		}
	}
}

// decode takes the likeliest token each time. The stream keeps both the decoder's own cache and that of
// its attention to the sound.
func (w *whisper) decode(ctx context.Context, sound *smelt.Value) (text []int, err error) {
	stream, err := w.decoder.NewDecoder()
	if err != nil {
		return nil, err
	}
	outputs := smelt.Values{}
	step := func(tokens ...int64) ([]float32, error) {
		err := stream.Run(ctx, smelt.Values{"input_ids": smelt.Tensor(tokens, 1, len(tokens)), "encoder_hidden_states": sound}, outputs)
		logits, noLogits := smelt.Data[float32](outputs["logits"])
		return logits, cmp.Or(err, noLogits)
	}

	next := []int64{w.Start, w.NoTimestamps}
	if len(w.Languages) > 0 { // the first token that Whisper writes names the language
		logits, err := step(w.Start)
		if err != nil {
			return nil, err
		}
		language := slices.MaxFunc(slices.Sorted(maps.Values(w.Languages)), func(a, b int64) int { return cmp.Compare(logits[a], logits[b]) })
		next = []int64{language, w.Tasks["transcribe"], w.NoTimestamps}
	}
	for banned := slices.Concat(w.Suppressed, w.SuppressedFirst); stream.Position()+len(next) < w.MaxLength; banned = w.Suppressed {
		logits, err := step(next...)
		if err != nil {
			return nil, err
		}
		for _, token := range banned {
			logits[token] = float32(math.Inf(-1))
		}
		token := slices.Index(logits, slices.Max(logits[:w.End+1])) // the special tokens come after that
		if int64(token) == w.End {
			break
		}
		text, next = append(text, token), []int64{int64(token)}
	}
	return text, nil
}
