package lower_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/model/specialise"
	"github.com/smelt/smelt/internal/report"
	"github.com/smelt/smelt/internal/testing/onnxtext"
	"github.com/smelt/smelt/onnx"
)

var (
	listing = regexp.MustCompile("(?s)```text (\\w+)\n(.*?)```")
	origins = regexp.MustCompile(` from\(.*\)`)
)

func TestTheWalkthroughIsTrue(t *testing.T) {
	const path = "../docs/walkthrough.md"
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	page := strings.ReplaceAll(string(data), "\r\n", "\n")
	text := listing.FindStringSubmatch(page)[2]
	file := onnxtext.Model("<opset: 17>" + text).Encode()
	var imported *graph.Graph
	model, err := onnx.Parse(file)
	if err == nil {
		imported, err = model.Import(specialise.Options{}, specialise.Spec{})
	}
	if err != nil {
		t.Fatal(err)
	}
	listings := map[string]string{
		"model": text, "imported": report.Text(imported), "fused": report.Text(lowered(t, file, "auto").Graph), "lowered": views["schedule"](t, file),
	}
	want := listing.ReplaceAllStringFunc(page, func(old string) string {
		name := listing.FindStringSubmatch(old)[1]
		return "```text " + name + "\n" + origins.ReplaceAllString(listings[name], "") + "```"
	})
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o666); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(page, want); diff != "" {
		t.Errorf("run go test ./lower -update, and check the words around the listings; -page +true:\n%s", diff)
	}
}
