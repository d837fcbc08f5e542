package artifact

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ir/graph"
)

// contents gives what a file of each format can hold, as it is spelled there.
func contents(version int) []string {
	both := []string{`quads: \"small`, `quads: \"int8`, "groups: 2", "uint8[", "float16["}
	if version == 1 {
		primitives := "const iota store reduce scan reshape transpose broadcast slice window pad concat gather scatter search " +
			"matmul conv winograd unpack dims bind let require if loop call fused "
		return slices.Concat(both, strings.Fields(strings.ReplaceAll(primitives, " ", "( ")), []string{"tile: 2", "tile: 4"})
	}
	for _, op := range graph.Primitives() {
		if name := graph.Name(op); !graph.IsForTarget(op) {
			both = append(both, name+"(")
		}
	}
	return append(both, `"form":"panels"`, `"form":"nibbles"`, `"form":"winograd2"`, `"form":"winograd4"`, `"only":true`, `"size":1`, `"size":2`, `"size":4`, "SumPackedForest")
}

// TestStoredArtifactsStillRun, in the root package, runs the samples. This one checks that they leave nothing out.
func TestTheSamplesHaveEveryPrimitiveAndLayout(t *testing.T) {
	for version := 1; version <= Version; version++ {
		files, _ := filepath.Glob(fmt.Sprintf("../../../testdata/artifacts/format-%d/*/model.smelt", version))
		var descriptions strings.Builder
		for _, file := range files {
			data, err := os.ReadFile(file)
			var h header
			if err == nil {
				_, err = binary.Decode(data, binary.LittleEndian, &h)
			}
			if err != nil || int(h.Version) != version {
				t.Fatalf("%s has format %d, or %v", file, h.Version, err)
			}
			descriptions.Write(data[headerSize:][:h.Description])
		}
		for _, text := range contents(version) {
			if !strings.Contains(descriptions.String(), text) {
				t.Errorf("no sample of format %d has %s; add a case to tests/stored_artifacts.py", version, text)
			}
		}
	}
}
