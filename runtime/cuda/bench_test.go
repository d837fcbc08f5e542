package cuda

import (
	"os"
	"strconv"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/model/settings"
)

// BenchmarkModel times the model that SMELT_GPU_MODEL names, with its dim "batch" as SMELT_GPU_BATCH
// and all inputs and outputs on the device. It first compares a small batch with the CPU.
func BenchmarkModel(b *testing.B) {
	path := os.Getenv("SMELT_GPU_MODEL")
	if path == "" {
		b.Skip("SMELT_GPU_MODEL names no model")
	}
	gpu, batch := openGPU(b), must[int](b)(strconv.Atoi(os.Getenv("SMELT_GPU_BATCH")))
	cpu := must[*smelt.Model](b)(smelt.Open(path))
	defer cpu.Close()
	small, inputs := feed(cpu, nil), feed(cpu, map[string]int{"batch": batch})
	want := must[smelt.Values](b)(cpu.Run(b.Context(), small))
	var names []string
	for name := range want {
		names = append(names, name)
	}
	moved := 0
	for name, v := range inputs {
		inputs[name], moved = must[*smelt.Value](b)(Upload(v)), moved+len(v.Bytes())
	}
	for _, way := range []struct {
		name   string
		option smelt.Option
		part   float64
	}{{"float32", KeepOutputs(), 2e-4}, {"own", noLibraries, 2e-4}, {"tf32", TF32(), 2e-2}} {
		b.Run(way.name, func(b *testing.B) {
			model := must[*smelt.Model](b)(smelt.Open(path, smelt.Target(settings.CUDA), KeepOutputs(names...), way.option))
			defer model.Close()
			session, outputs := model.NewSession(), smelt.Values{}
			must[any](b)(nil, session.Run(b.Context(), small, outputs))
			agree(b, outputs, want, way.part)
			for range 2 { // the second is captured
				must[any](b)(nil, session.Run(b.Context(), inputs, outputs))
			}
			for b.Loop() {
				must[any](b)(nil, session.Run(b.Context(), inputs, outputs))
			}
			bytes := moved
			for _, v := range outputs {
				bytes += len(must[*smelt.Value](b)(Download(v)).Bytes())
			}
			b.ReportMetric(100*float64(bytes)*float64(b.N)/b.Elapsed().Seconds()/gpu.Bandwidth, "%bandwidth")
		})
	}
}
