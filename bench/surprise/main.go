// Surprise is smelt's side of perplexity.py. It reads pages of token ids as JSON, and prints the sum of
// the negative log-likelihoods that a decoder gives those after each page's prompt.
//
//	surprise MODEL PROMPT
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"math"
	"os"
	"slices"
	"strconv"

	"github.com/smelt/smelt"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: surprise MODEL PROMPT")
	}
	var pages [][]int64
	must(0, json.NewDecoder(os.Stdin).Decode(&pages))
	prompt := must(strconv.Atoi(os.Args[2]))
	stream := must(must(smelt.Open(os.Args[1], smelt.Threads(1))).NewDecoder())
	total, outputs := 0.0, smelt.Values{}
	for _, page := range pages {
		stream.Reset()
		for end := prompt; end < len(page); end++ {
			tokens := page[stream.Position():end]
			must(0, stream.Run(context.Background(), smelt.Values{"input_ids": smelt.Tensor(tokens, 1, len(tokens))}, outputs))
			logits := must(smelt.Data[float32](outputs["logits"]))
			total += surprise(logits[len(logits)-outputs["logits"].Shape()[2]:], page[end])
		}
	}
	fmt.Println(total)
}

func surprise(logits []float32, token int64) float64 {
	most, sum := float64(slices.Max(logits)), 0.0
	for _, x := range logits {
		sum += math.Exp(float64(x) - most)
	}
	return math.Log(sum) + most - float64(logits[token])
}
