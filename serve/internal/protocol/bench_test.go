package protocol_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/serve/internal/protocol"
)

// BenchmarkJSON takes as many floats as MiniLM gives for 8 tokens.
func BenchmarkJSON(b *testing.B) {
	floats, r := make([]float32, 8*384), rand.New(rand.NewPCG(1, 1))
	for i := range floats {
		floats[i] = float32(r.NormFloat64())
	}
	response := protocol.Response{Outputs: []protocol.Tensor{{Name: "x", Value: value.Of(floats, 8, 384)}}}
	text, _, _ := response.JSON()
	b.Run("write", func(b *testing.B) {
		for b.Loop() {
			response.JSON()
		}
	})
	text = bytes.Replace(text, []byte("outputs"), []byte("inputs"), 1)
	b.Run("parse", func(b *testing.B) {
		for b.Loop() {
			if _, err := protocol.ParseJSON(text, nil, limit); err != nil {
				b.Fatal(err)
			}
		}
	})
}
