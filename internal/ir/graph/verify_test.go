package graph

import (
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/support/dtype"
)

var illTyped = map[string]string{
	`%y = neg(%s)`:                                              "neg cannot take a string[2]",
	`%y = reduce(%x) {by: "add", axes: [2]}`:                    "has axis 2, which float32[N, 6] lacks",
	`%y = reduce(%x) {by: "sub"}`:                               `cannot combine by "sub"`,
	`%y = scan(%c) {by: "add"}`:                                 "cannot combine elements of type bool",
	`%y = transpose(%x) {perm: [1, 1]}`:                         "has axis 1 twice",
	`%y = store(%x) {order: [0]}`:                               "lists the axes [0]",
	`%y = reshape(%i) {shape: [3]}`:                             "cannot reshape 2 elements to a shape of 3",
	`%y = reshape(%i) {shape: [-1, -2]}`:                        "would have a dim of -1",
	`%y = broadcast(%i) {shape: [3]}`:                           "sizes 2 and 3 do not broadcast",
	`%y = slice(%i) {start: 1, step: 1, size: 2}`:               "the indices 1 to 2 are out of range for a dim of 2",
	`%y = slice(%i) {step: -1, size: 2}`:                        "the indices 0 to -1 are out of range",
	`%y = window(%i) {size: 1}`:                                 "needs a positive stride and dilation",
	`%y = pad(%x, %c)`:                                          "needs a scalar float32",
	`%y = concat(%x, %i)`:                                       "needs operands of one type",
	`%y = gather(%i, %x) {from: [-1]}`:                          "needs indices of type int32 or int64",
	`%y = gather(%x, %i) {from: [-1, -1]}`:                      "indexes 2 axes, but got 1 index operands",
	`%y = search(%i, %i) {for: "lower"}`:                        "needs a row of",
	`%t = slice(%x) {size: 2} %y = matmul(%t, %t)`:              "a matrix of 6 columns by one of 2 rows",
	`%y = conv(%x, %x)`:                                         "has 0 groups",
	`%y = unpack(%x) {columns: 6}`:                              "cannot read 6 columns",
	`%y = dims() {values: [1, 2]}`:                              "has 2 values for the shape []",
	`%y = iota() {size: 4611686018427387904}`:                   "is too large",
	`%y = iota() {size: M}`:                                     "iota: nothing gives the dim M a value",
	`%y = iota() {size: $k} from("Range" "r")`:                  `node Range "r": nothing gives the dim $k a value`,
	`let() {symbol: M, value: M+1}`:                             "nothing gives the dim M a value",
	`let() {symbol: N, value: 1}`:                               "the symbol N is bound twice",
	`bind(%i) {symbols: [$a, $a]}`:                              "the symbol $a is bound twice",
	`bind(%i) {symbols: [$a, b]}`:                               "cannot bind b",
	`%y = call() {results: [int8[-1]]}`:                         "has a negative dim",
	`%y = call() {results: [int8[2, 2]{1, 0}]}`:                 "is not row-major",
	`if(%c) {then: graph() {}}`:                                 "needs a condition and two branches",
	`if(%c, %x) {then: graph() {}, else: graph() {}}`:           "passes 1 values where 0 are taken",
	`loop(%i, %c) {body: graph() {}}`:                           "has a body that does not fit",
	`%y = fused(%x) {body: graph(%a: int8[]) { return(%a) }}`:   "has operands that its body does not take",
	`if(%c) {then: graph() { %y = neg(%x) }, else: graph() {}}`: "%x is not defined",
	`if(%c) {then: graph() { let() {symbol: M} }, else: graph() {}} %y = iota() {size: M}`: "nothing gives the dim M a value",
}

func TestIllTypedGraphsAreRefused(t *testing.T) {
	for nodes, want := range illTyped {
		_, err := Parse(withNodes(nodes), nil)
		wantError(t, err, want)
	}
}

// These faults cannot be written as text, nor made with a Builder.
func TestVerifyFindsDamage(t *testing.T) {
	for want, damage := range map[string]func(g *Graph){
		"needs a name":                  func(g *Graph) { g.OutputNames = nil },
		"is not defined before its use": func(g *Graph) { slices.Reverse(g.Nodes) },
		"an output is not defined":      func(g *Graph) { g.Nodes = g.Nodes[:1] },
		"results are int8[6, N]{1, 0}, but must be float32[6, N]{1, 0}": func(g *Graph) { g.Outputs[0].Elem = dtype.Int8 },
		"results are float32[6, N], but must be float32[6, N]{1, 0}":    func(g *Graph) { g.Outputs[0].Layout = Layout{} },
		"needs operands of the same dims":                               func(g *Graph) { g.Nodes[1].In[1] = g.Inputs[0] },
	} {
		g := mustParse(t, withNodes(`%t = transpose(%x) {perm: [1, 0]} %y = add(%t, %t) return(%y "y")`))
		damage(g)
		wantError(t, Verify(g), want)
	}
}

// What the types leave open must fail at run time for exactly the sizes that are wrong.
func TestUnprovenConditionsBecomeConstraints(t *testing.T) {
	for nodes, allowed := range map[string][]int64{
		`%y = reshape(%x) {shape: [3, 2*N]}`:                    {0, 1, 2, 3, 4},
		`%y = reshape(%x) {shape: [3, 4]}`:                      {2},
		`%y = broadcast(%x) {shape: [3, 6]}`:                    {1, 3},
		`%y = slice(%x) {start: 1, step: 2, size: 2}`:           {4},
		`%y = slice(%x) {start: 2, step: -1, size: N}`:          {0, 3},
		`%y = slice(%x) {start: 2, step: 1, size: N-2}`:         {2, 3, 4},
		`%y = window(%x) {size: 3, stride: 1, dilation: 1}`:     {2, 3, 4},
		`%y = gather(%x, %i) {from: [0, -1]}`:                   {2, 3, 4},
		`%t = slice(%x) {axis: 1, size: 3} %y = matmul(%t, %x)`: {3},
	} {
		g := mustParse(t, withNodes(nodes))
		for n := range int64(5) {
			violated := slices.ContainsFunc(g.Nodes[len(g.Nodes)-1].Constraints, func(c Constraint) bool {
				violation, err := c.Violation.Eval(map[dim.Expr]int64{dim.Size("N"): n})
				return violation != 0 || err != nil
			})
			if violated == slices.Contains(allowed, n) {
				t.Errorf("%s with N = %d: a constraint is violated: %v", nodes, n, violated)
			}
		}
	}
}
