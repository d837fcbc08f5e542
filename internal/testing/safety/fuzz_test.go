package safety

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/model/artifact"
	"github.com/smelt/smelt/internal/model/compiler"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/smelt/smelt/internal/testing/differential"
	"github.com/smelt/smelt/internal/testing/fence"
)

var (
	first = flag.Int("first", 0, "the seed of the first artifact that TestEditedArtifacts edits")
	count = flag.Int("count", 40, "how many it edits")
)

// survive loads a file, and runs it on fenced tensors of a few sizes. Any error will do but a fault.
func survive(t *testing.T, file []byte) (loads bool) {
	fences := fence.Set{AtEnd: len(file)/64%2 == 0}
	defer fences.Release()
	model, err := smelt.Compile(file, smelt.Threads(1), smelt.MemoryLimit(1<<22), smelt.Limit(smelt.Limits{Nodes: 1000, FoldedBytes: 1 << 18}),
		func(s *settings.Settings) { s.Allocate = fences.Allocate })
	if err != nil {
		if errors.Is(err, fault.ErrInternal) {
			t.Fatal(err)
		}
		return false
	}
	defer model.Close()
	for _, size := range []int{3, 0, 1, 17} {
		inputs := smelt.Values{}
		for _, port := range model.Inputs() {
			inputs[port.Name] = inputFor(port, size, &fences)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		_, err := model.Run(ctx, inputs)
		if cancel(); errors.Is(err, fault.ErrInternal) {
			t.Fatalf("at size %d: %v", size, err)
		}
	}
	return true
}

// inputFor returns a tensor with size on each open dim, and elements that are often valid indices and sizes.
func inputFor(port smelt.Port, size int, fences *fence.Set) *smelt.Value {
	elem, ok := dtype.Named(port.Elem)
	var shape []int
	for _, d := range port.Shape {
		shape = append(shape, map[bool]int{true: size, false: d.Size}[d.Size < 0])
	}
	if n, err := value.Count(shape); !ok || err != nil || n > 1<<16 {
		return nil
	}
	v := value.New(elem, shape...)
	for i := 0; (elem.IsNumber() || elem == dtype.Bool) && i < v.Len(); i++ {
		v.Elem.Store(v.Data, i, elem.Cast(dtype.Int64, uint64([]int{size % 4, 1, -1}[i*size%3])))
	}
	v.Data = fences.Copy(v.Data)
	return (*smelt.Value)(value.Hide(v))
}

// smallCases returns random models that have few weights, so that most mutations hit their graphs.
func smallCases(count int) (files [][]byte) {
	for seed := 0; len(files) < count; seed++ {
		if file := differential.Cases(false).Example(seed).Model(); len(file) < 1500 {
			files = append(files, file)
		}
	}
	return files
}

// FuzzModel takes ONNX files through the reader, the passes, code generation and some runs.
func FuzzModel(f *testing.F) {
	for _, file := range smallCases(100) {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) { survive(t, file) })
}

func artifactOf(t testing.TB, file []byte) []byte {
	s, _ := settings.New([]smelt.Option{})
	source, err := compiler.Parse(file, s)
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	graphs, err := source.(*compiler.Source).Neutral()
	if err == nil {
		err = artifact.WriteGraphs(&out, graphs)
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

const headerSize = 64

// seal makes a header agree with the length of the file and of its description, and gives it its checksum.
func seal(header, description, rest []byte) []byte {
	file := slices.Concat(header, description, make([]byte, -len(description)&63), rest)
	binary.LittleEndian.PutUint64(file[16:], uint64(len(file)))
	binary.LittleEndian.PutUint64(file[24:], uint64(len(description)))
	binary.LittleEndian.PutUint32(file[12:], crc32.Checksum(file[16:len(file)-len(rest)], crc32.MakeTable(crc32.Castagnoli)))
	return file
}

// parts undoes seal, wherever the JSON now ends.
func parts(file []byte) (header []byte, description map[string]any, rest []byte) {
	header = file[:min(len(file), headerSize)]
	decoder := json.NewDecoder(bytes.NewReader(file[len(header):]))
	if decoder.Decode(&description) != nil {
		return nil, nil, nil
	}
	end := headerSize + (int(decoder.InputOffset())+63)&^63
	return header, description, file[min(end, len(file)):]
}

// FuzzArtifact mutates the bytes of artifacts, and then seals them again, so that the damage gets past
// the checksum. Since few such mutations parse, it also lets a seed edit the graph word by word.
func FuzzArtifact(f *testing.F) {
	for _, file := range smallCases(100) {
		f.Add(artifactOf(f, file), uint32(len(file)))
	}
	f.Fuzz(func(t *testing.T, file []byte, seed uint32) {
		survive(t, file)
		surviveEdited(t, file, seed)
	})
}

// TestEditedArtifacts is the part of FuzzArtifact that needs no fuzzer.
func TestEditedArtifacts(t *testing.T) {
	loaded := 0
	for seed := *first; seed < *first+*count; seed++ {
		file := artifactOf(t, differential.Cases(false).Example(seed).Model())
		for edit := range uint32(40) {
			t.Run(fmt.Sprint(seed, "_", edit), func(t *testing.T) {
				if surviveEdited(t, file, uint32(seed)<<8|edit) {
					loaded++
				}
			})
		}
	}
	if t.Logf("%d of %d loaded", loaded, *count*40); loaded < *count {
		t.Error("so few edits are valid that they test only the parser")
	}
}

func surviveEdited(t *testing.T, file []byte, seed uint32) (loads bool) {
	header, description, rest := parts(file)
	text, ok := description["graph"].(string)
	if !ok {
		return false
	}
	description["graph"] = edited(rand.New(rand.NewPCG(uint64(seed), 0)), text)
	data, _ := json.Marshal(description)
	defer func() {
		if t.Failed() {
			t.Log(description["graph"])
		}
	}()
	return survive(t, seal(header, data, rest))
}

var (
	// The parser infers what this matches, and would refuse most edits for contradicting it.
	implied = regexp.MustCompile(`(?m): [^=\n]*\]({[^}]*})?( =)| \{pointwise: true, point_op: "[^"]*"\}| from\(.*\)$`)
	words   = []*regexp.Regexp{
		regexp.MustCompile(`%\d+`), regexp.MustCompile(`-?\b\d+\b`), regexp.MustCompile(`\b\d+\b|\b[a-z]\w*_\d\w*`), regexp.MustCompile(`= \w+\(`),
		regexp.MustCompile(`\b(u?int|b?float)\d+|bool`), regexp.MustCompile(`\[[^\]]*\]`), regexp.MustCompile(`"\w+"`), regexp.MustCompile(`= \w+\(.*[)}]\n`),
	}
	oddNumbers = strings.Fields("0 1 2 -1 16 2147483648 9223372036854775807 -9223372036854775808")
)

// edited replaces a word, once or everywhere, by another of its kind; or takes a line out.
func edited(r *rand.Rand, text string) string {
	text = implied.ReplaceAllString(text, "$2")
	for range 1 + r.IntN(2) {
		kind := r.IntN(len(words) + 1)
		if kind == len(words) {
			lines := strings.SplitAfter(text, "\n")
			at := r.IntN(len(lines))
			text = strings.Join(slices.Delete(lines, at, at+1), "")
			continue
		}
		found := words[kind].FindAllStringIndex(text, -1)
		if found == nil {
			continue
		}
		at, other := found[r.IntN(len(found))], found[r.IntN(len(found))]
		word := text[other[0]:other[1]]
		if kind == 1 {
			word = oddNumbers[r.IntN(len(oddNumbers))]
		}
		if r.IntN(4) == 0 {
			text = strings.ReplaceAll(text, text[at[0]:at[1]], word)
		} else {
			text = text[:at[0]] + word + text[at[1]:]
		}
	}
	return text
}
