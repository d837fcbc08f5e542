package graph

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/support/value"
)

func mustParse(t testing.TB, text string) *Graph {
	t.Helper()
	g, err := Parse(text, nil)
	if err != nil {
		t.Fatalf("%v, in\n%s", err, text)
	}
	return g
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

// Artifacts hold this text, so a change to the printed file is a change to their format.
func TestEveryPrimitivePrintsAndParses(t *testing.T) {
	g, want := mustParse(t, readFile(t, "testdata/primitives.ir")), readFile(t, "testdata/primitives.printed.ir")
	for _, g := range []*Graph{g, mustParse(t, want)} {
		if got := g.String(); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
	for _, op := range primitives {
		if !slices.ContainsFunc(g.Nodes, func(n *Node) bool { return Name(n.Op) == Name(op) }) {
			t.Errorf("the test has no %s", Name(op))
		}
	}
}

func TestWeightsTravelBesideTheText(t *testing.T) {
	var b Builder
	data := bytes.Repeat([]byte{7}, spelledOut+1)
	g := b.Finish(b.Const(value.Of(data, len(data))))
	g.OutputNames = []string{"y"}
	text := g.Text(func(*value.Value) int { return 1 })

	back, err := Parse(text, [][]byte{nil, data})
	if err != nil || &back.Nodes[0].Op.(Const).Value.Data[0] != &data[0] {
		t.Errorf("the weight is not used in place: %v", err)
	}
	_, err = Parse(text, [][]byte{data})
	wantError(t, err, "leaves out the bytes of weight 1")
	_, err = Parse(text, [][]byte{nil, data[1:]})
	wantError(t, err, "does not have the 17 elements")
}

// withNodes is a graph of the given nodes, which start on line 2.
func withNodes(nodes string) string {
	return `graph(%x "x": float32[N, 6], %i "i": int64[2], %c "c": bool[], %s "s": string[2]) {` + "\n" + nodes + "\n}"
}

var badText = map[string]string{
	`%y = neg(%z)`:                               "line 2: %z is not defined",
	`%x = neg(%x)`:                               "%x is defined twice",
	`%y = nope(%x)`:                              `there is no op "nope"`,
	`%y, %z = neg(%x)`:                           "neg has 1 results, not 2",
	`%y: int8[N, 6] = neg(%x)`:                   "%y is said to be int8[N, 6], but is float32[N, 6]",
	`%y = scan(%x) {way: 1}`:                     `scan has no attribute "way"`,
	`%y = add(%x, %x) {point_op: "${0}"}`:        `add is pointwise, with the point_op "${0} + ${1}"`,
	`%y = add(%x, %x) {pointwise: false}`:        "add is pointwise",
	`%y = "f"(%x) {point_op: "${0} +"}`:          "the template of f is wrong at column 7",
	`%y = cast(%x) {to: real}`:                   `"real" is not an element type`,
	`%y = const() {value: int8[2] (1)}`:          "does not have the 2 elements",
	`%y = const() {value: int8[] (128)}`:         `"128" is not a value of type int8`,
	`%y = const() {value: int8[-1] ()}`:          "has a negative dim",
	`%y = call() {results: [int8[2]{0, 0}]}`:     "is not a valid type",
	`%y = call() {results: [sequence<>]}`:        "expected the type of what a sequence holds",
	`%y = call() {results: [map<int64>]}`:        `expected ","`,
	`return(%x "a", %x)`:                         "names only some",
	`} more {`:                                   "text follows the graph",
	strings.Repeat("if() {then: graph() {", 999): "nesting is deeper than the limit",
}

func TestParseErrors(t *testing.T) {
	for nodes, want := range badText {
		_, err := Parse(withNodes(nodes), nil)
		wantError(t, err, want)
	}
}

// Whatever parses must print as text that parses to the same graph.
func FuzzParse(f *testing.F) {
	f.Add(readFile(f, "testdata/primitives.ir"))
	for _, cases := range []map[string]string{badText, illTyped} {
		for nodes := range cases {
			f.Add(withNodes(nodes))
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if g, err := Parse(text, nil); err == nil {
			if again := mustParse(t, g.String()); again.String() != g.String() {
				t.Errorf("%v\nreads back as\n%v", g, again)
			}
		}
	})
}
