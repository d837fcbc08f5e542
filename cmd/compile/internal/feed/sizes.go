package feed

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/suggest"
)

// Exporters agree on few things, but these words in a name mean the same in nearly all models.
var (
	isBatch    = words(`batch`)
	isChannels = words(`channel`)
	isSide     = words(`height|width`)
	isAudio    = words(`audio|wave|samples|input_values`)
	isPast     = words(`past|cache`)
	isMask     = words(`mask`)
	isPosition = words(`position`)
	isSegment  = words(`type|segment`)
	isLength   = words(`len(gth)?s?($|_)`)
	isRate     = words(`^sr$|rate`)
)

func words(pattern string) func(string) bool { return regexp.MustCompile(`(?i)` + pattern).MatchString }

func isBatchDim(d dim.Expr) bool { return d.IsSymbol() && isBatch(d.Atom().Name) }

// The sizes of a short sentence, an ImageNet picture and a second of speech.
const (
	usualLength = 16
	usualSide   = 224
	usualRate   = 16000
)

// sizes are those of the symbols in a model's inputs.
type sizes struct {
	of           map[dim.Expr]int64
	past, length int64 // the tokens in a key-value cache, and those that follow them
}

// chooseSizes gives a symbol the size that is asked for, or that a value has, or else a guess.
func chooseSizes(ports []specialise.Port, values Values, asked map[string]int) (s sizes, guessed map[string]int, err error) {
	s, guessed = sizes{of: map[dim.Expr]int64{}}, map[string]int{}
	symbols := map[string]dim.Expr{}
	for _, port := range ports {
		for axis, d := range port.Type.Shape {
			if d.IsSymbol() {
				symbols[d.Atom().Name] = d
				if v := values[port.Name]; v != nil && axis < len(v.Shape) {
					s.of[d] = int64(v.Shape[axis])
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		d, ok := symbols[name]
		if !ok {
			return s, nil, fmt.Errorf("no input has a dim called %q; %s", name, suggest.Hint(name, slices.Sorted(maps.Keys(symbols))))
		}
		s.of[d] = int64(asked[name])
	}
	for _, masks := range []bool{false, true} { // a mask is as long as all that it covers
		for _, port := range required(ports) {
			if isMask(port.Name) != masks {
				continue
			}
			for axis, d := range port.Type.Shape {
				if _, known := s.of[d]; d.IsSymbol() && !known {
					s.of[d] = s.guess(port, axis)
					guessed[d.Atom().Name] = int(s.of[d])
				}
				switch n, _ := d.Eval(s.of); {
				case masks || axis == 0:
				case isPast(port.Name) && d.IsSymbol() && !isBatchDim(d):
					s.past = n
				case port.Type.Elem.IsInt() && port.Type.Rank() == 2 && s.length == 0:
					s.length = n
				}
			}
		}
	}
	return s, guessed, nil
}

func (s sizes) guess(port specialise.Port, axis int) int64 {
	name, rank := port.Type.Shape[axis].Atom().Name, port.Type.Rank()
	switch {
	case isBatch(name):
		return 1
	case isSide(name):
		return usualSide
	case isChannels(name):
		return 3
	case axis == 0 && (rank > 1 || s.length > 0) && !slices.ContainsFunc(port.Type.Shape, isBatchDim):
		return 1
	case isPast(port.Name):
		return s.past
	case isMask(port.Name) && s.length > 0:
		return s.past + s.length
	case rank == 4 && axis == 1 && port.Type.Shape[3].IsSymbol():
		return 3
	case rank == 4:
		return usualSide
	case axis == rank-1 && port.Type.Elem.IsFloat() && (isAudio(name) || isAudio(port.Name)):
		return usualRate
	}
	return usualLength
}
