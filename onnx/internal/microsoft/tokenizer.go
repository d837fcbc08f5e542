package microsoft

import (
	"regexp"
	"slices"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/onnx/internal/importer"
)

func init() { register(importer.Ops{"Tokenizer": {1: tokenizer}}) }

// tokenizer is how scikit-learn's text vectorisers begin.
func tokenizer(n *Node) {
	function, patterns := "SplitTokens", n.Texts("separators")
	if len(patterns) == 0 {
		n.Expect("tokenexp")
		function, patterns = "MatchTokens", []string{n.Text("tokenexp", "")}
	}
	if function == "MatchTokens" && patterns[0] == "." { // it stands for each character, newlines too
		patterns[0] = "(?s)."
	}
	for _, pattern := range patterns {
		if _, err := regexp.Compile(pattern); err != nil {
			graph.Failf("its pattern %q is not valid: %w", pattern, err)
		}
	}
	texts := n.StringsIn(0)
	n.Return(n.Call(function, graph.Tensor(dtype.String, append(slices.Clone(texts.Shape), graph.AnySize)...), texts,
		n.Strs(patterns...),
		n.Of(dtype.Int64, n.Int("mincharnum", 1)), n.Of(dtype.Int64, n.Int("mark", 0)), n.Str(n.Text("pad_value", ""))))
}
