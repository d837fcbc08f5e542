package ir_test

import (
	"fmt"
	"log"
	"os"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/ir"
)

func ExampleParse() {
	g, err := ir.Parse(`graph(%x "x": float32[N, 3]) {
		%t = transpose(%x) {perm: [1, 0]}
		%y = add(%t, %t) from("Add" "twice")
		return(%y "y")
	}`)
	if err != nil {
		log.Fatal(err)
	}
	n, _ := g.Outputs()[0].Node()
	fmt.Println(n.Op(), n.Attributes(), n.Outputs()[0].Type(), n.Origins(), n.Inputs()[0] == n.Inputs()[1])
	// Output: add map[point_op:${0} + ${1} pointwise:true] float32[3, N]{1, 0} [twice] true
}

func ExamplePointwiseOps() {
	for _, op := range ir.PointwiseOps() {
		if op.Name == "add" || op.Name == "relu" {
			fmt.Println(op.Name, op.Arity, op.PointOp)
		}
	}
	// Output:
	// add 2 ${0} + ${1}
	// relu 1 ${function:max}(${0}, 0)
}

func TestAFusedGraphPrintsAndParses(t *testing.T) {
	data, err := os.ReadFile("../examples/digits/digits.onnx")
	if err != nil {
		t.Fatal(err)
	}
	g, err := smelt.Graph(data)
	if err != nil {
		t.Fatal(err)
	}
	again, err := ir.Parse(g.String())
	if err != nil || again.String() != g.String() {
		t.Fatalf("the text changed, or %v", err)
	}
	last := again.Nodes()[len(again.Nodes())-1]
	if last.Op() != "fused" || len(last.Subgraphs()) != 1 || len(last.Subgraphs()[0].Inputs()) != len(last.Inputs()) {
		t.Errorf("the last node is %s", last.Op())
	}
}
