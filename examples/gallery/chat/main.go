// Chat holds a conversation with a language model, a line at a time. The line "/retry" asks for another answer.
//
//	optimum-cli export onnx --model HuggingFaceTB/SmolLM2-135M-Instruct chat/model
//	go run ./chat chat/model
//
// The folder has model.onnx, with a KV cache, and tokenizer.json. The model must take turns in ChatML,
// as SmolLM2 and Qwen do. What ONNX Runtime's model builder writes will do too.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/smelt/smelt"
	"github.com/sugarme/tokenizer"
	"github.com/sugarme/tokenizer/pretrained"
)

const maxTokens = 256 // of an answer

func main() {
	s := sampler{random: rand.New(rand.NewPCG(rand.Uint64(), 0))}
	flag.Float64Var(&s.temperature, "temperature", 0.6, "0 always takes the likeliest token")
	flag.Float64Var(&s.topP, "top-p", 0.9, "draw from the likeliest tokens that have this probability together")
	system := flag.String("system", "You are a helpful AI assistant.", "the system prompt")
	weights := flag.String("weights", "", "quantise a float model to int8 or int4")
	if flag.Parse(); flag.NArg() != 1 {
		log.Fatal("usage: chat [flags] FOLDER")
	}
	options := []smelt.Option{smelt.LastLogits()}
	if *weights != "" {
		options = append(options, smelt.Weights(*weights))
	}
	c, err := open(flag.Arg(0), *system, s, options...)
	if err != nil {
		log.Fatal(err)
	}
	defer c.model.Close()

	lines := bufio.NewScanner(os.Stdin)
	for fmt.Print("> "); lines.Scan(); fmt.Print("> ") {
		if lines.Text() == "/retry" {
			err = c.retry()
		} else {
			err = c.ask(lines.Text())
		}
		start, tokens := time.Now(), 0
		if err == nil {
			err = c.answer(context.Background(), func(text string) { tokens++; fmt.Print(text) })
		}
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("\n(%d tokens in %.1f s)\n", tokens, time.Since(start).Seconds())
	}
	if err := lines.Err(); err != nil {
		log.Fatal(err)
	}
}

type chat struct {
	model     *smelt.Model
	stream    *smelt.Stream // holds the keys and values of the start of tokens
	tokenizer *tokenizer.Tokenizer
	sampler   sampler

	startOfTurn, endOfTurn int64
	tokens                 []int64 // the whole conversation
	question               int     // where in it the last answer starts
}

func open(folder, system string, s sampler, options ...smelt.Option) (c *chat, err error) {
	c = &chat{sampler: s}
	if c.tokenizer, err = pretrained.FromFile(filepath.Join(folder, "tokenizer.json")); err != nil {
		return nil, err
	}
	start, hasStart := c.tokenizer.TokenToId("<|im_start|>")
	end, hasEnd := c.tokenizer.TokenToId("<|im_end|>")
	if c.startOfTurn, c.endOfTurn = int64(start), int64(end); !hasStart || !hasEnd {
		return nil, errors.New("the tokenizer lacks ChatML's <|im_start|> and <|im_end|>")
	}
	if c.model, err = smelt.Open(filepath.Join(folder, "model.onnx"), options...); err != nil {
		return nil, err
	}
	if c.stream, err = c.model.NewDecoder(); err != nil {
		return nil, err
	}
	return c, c.add(c.startOfTurn, "system\n"+system)
}

// add appends a special token and some text. The tokenizer would split the first if it were spelled out.
func (c *chat) add(special int64, text string) error {
	encoding, err := c.tokenizer.EncodeSingle(text)
	if err != nil {
		return err
	}
	c.tokens = append(c.tokens, special)
	for _, id := range encoding.Ids {
		c.tokens = append(c.tokens, int64(id))
	}
	return nil
}

// ask ends the turn before, adds the user's, and opens the assistant's.
func (c *chat) ask(question string) error {
	err := errors.Join(c.add(c.endOfTurn, "\n"), c.add(c.startOfTurn, "user\n"+question), c.add(c.endOfTurn, "\n"), c.add(c.startOfTurn, "assistant\n"))
	c.question = len(c.tokens)
	return err
}

// retry forgets the last answer. The stream forgets one token more, which it runs again for its logits.
func (c *chat) retry() error {
	if c.question == 0 {
		return errors.New("there is no answer to retry")
	}
	c.tokens = c.tokens[:c.question]
	return c.stream.Rewind(c.question - 1)
}

// answer emits the text of each token until the turn ends. A run takes only the tokens that are new to the stream.
func (c *chat) answer(ctx context.Context, emit func(text string)) error {
	outputs := smelt.Values{}
	for range maxTokens {
		fresh := c.tokens[c.stream.Position():]
		if err := c.stream.Run(ctx, smelt.Values{"input_ids": smelt.Tensor(fresh, 1, len(fresh))}, outputs); err != nil {
			return err
		}
		logits, err := smelt.Data[float32](outputs["logits"])
		if err != nil {
			return err
		}
		next := c.sampler.draw(logits)
		if int64(next) == c.endOfTurn {
			break
		}
		c.tokens = append(c.tokens, int64(next))
		emit(c.tokenizer.Decode([]int{next}, true))
	}
	return nil
}
