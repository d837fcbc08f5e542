package microsoft

import (
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/onnx/internal/importer"
	"github.com/smelt/smelt/onnx/internal/ops"
)

func init() {
	register(importer.Ops{
		"LinearAttention":     {1: without(ops.LinearAttention, "state_window")},
		"CausalConvWithState": {1: without(importer.Widened(ops.CausalConvWithState), convVariants...)},
	})
}

var convVariants = []string{
	"channels_last", "input_channel_offset", "input_channels",
	"state_channels_last", "state_length", "state_update_capacity", "state_window",
}

// without is build for nodes that set none of the given attributes.
func without(build importer.Build, attributes ...string) importer.Build {
	return func(n *Node) {
		refuse(n, attributes...)
		build(n)
	}
}

func refuse(n *Node, attributes ...string) {
	for _, name := range attributes {
		if n.Int(name, 0) != 0 {
			graph.Failf("its attribute %q is not supported", name)
		}
	}
}
