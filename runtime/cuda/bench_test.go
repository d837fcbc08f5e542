package cuda

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/model/device"
	"github.com/smelt/smelt/internal/model/settings"
	"github.com/smelt/smelt/internal/support/dtype"
)

// ways are the options that each benchmark tries, and how far each may be from the CPU.
var ways = []struct {
	name    string
	options []smelt.Option
	part    float64
}{{"default", nil, 2e-4}, {"own", []smelt.Option{noLibraries}, 2e-4}, {"rounding", []smelt.Option{TF32(), RoundFactors()}, 2e-2}}

// openNamed opens the model that SMELT_GPU_MODEL names.
func openNamed(b *testing.B, options ...smelt.Option) *smelt.Model {
	path := os.Getenv("SMELT_GPU_MODEL")
	if path == "" {
		b.Skip("SMELT_GPU_MODEL names no model")
	}
	openGPU(b)
	model := must[*smelt.Model](b)(smelt.Open(path, options...))
	b.Cleanup(func() { model.Close() })
	return model
}

func reportBandwidth(b *testing.B, bytes int) {
	b.ReportMetric(100*float64(bytes)*float64(b.N)/b.Elapsed().Seconds()/openGPU(b).Bandwidth, "%bandwidth")
}

// BenchmarkModel times a model with its dim "batch" as SMELT_GPU_BATCH, and all inputs and outputs on the
// device. It first compares a small batch with the CPU.
func BenchmarkModel(b *testing.B) {
	cpu := openNamed(b)
	small, inputs := feed(cpu, nil), feed(cpu, map[string]int{"batch": must[int](b)(strconv.Atoi(os.Getenv("SMELT_GPU_BATCH")))})
	want := must[smelt.Values](b)(cpu.Run(b.Context(), small))
	var names []string
	var step float64 // of the outputs' types
	for _, port := range cpu.Outputs() {
		if names = append(names, port.Name); port.Elem == dtype.Float16.String() {
			step = 1e-3
		}
	}
	moved := 0
	for name, v := range inputs {
		inputs[name], moved = must[*smelt.Value](b)(Upload(v)), moved+len(v.Bytes())
	}
	for _, way := range ways {
		b.Run(way.name, func(b *testing.B) {
			model := openNamed(b, append(way.options, smelt.Target(settings.CUDA), KeepOutputs(names...))...)
			session, outputs := model.NewSession(), smelt.Values{}
			must[any](b)(nil, session.Run(b.Context(), small, outputs))
			agree(b, outputs, want, way.part+step)
			for range 3 { // the last is captured
				must[any](b)(nil, session.Run(b.Context(), inputs, outputs))
			}
			for b.Loop() {
				must[any](b)(nil, session.Run(b.Context(), inputs, outputs))
			}
			bytes := moved
			for _, v := range outputs {
				bytes += len(must[*smelt.Value](b)(Download(v)).Bytes())
			}
			reportBandwidth(b, bytes)
		})
	}
}

// BenchmarkDecoder times one token of the decoder that scripts/gpu_decoder.py writes, from the end of a
// prompt to the longest text. It first compares some tokens with the CPU.
func BenchmarkDecoder(b *testing.B) {
	const prompt, longest, compared = 128, 640, 4
	ones := slices.Repeat([]int64{1}, longest+1)
	// start returns a function that gives the logits after so many more tokens, or after a new prompt.
	start := func(b *testing.B, model *smelt.Model) func(tokens int) smelt.Values {
		links := map[string]string{}
		for _, port := range model.Inputs() {
			if name, ok := strings.CutPrefix(port.Name, "past."); ok {
				links[port.Name] = "present." + name
			}
		}
		stream, outputs, length := must[*smelt.Stream](b)(model.NewStream(links)), smelt.Values{}, 0
		return func(tokens int) smelt.Values {
			if length += tokens; tokens == prompt {
				stream.Reset()
				length = prompt
			}
			ids := make([]int64, tokens)
			for i := range ids {
				ids[i] = int64(length - i)
			}
			must[any](b)(nil, stream.Run(b.Context(), smelt.Values{"tokens": smelt.Tensor(ids, 1, tokens), "mask": smelt.Tensor(ones[:length], 1, length)}, outputs))
			return outputs
		}
	}
	warm := func(step func(int) smelt.Values) (last smelt.Values) {
		step(prompt)
		for range compared {
			last = step(1)
		}
		return last
	}
	want, weights := warm(start(b, openNamed(b))), 0
	watch(b, func(p *plan.Program) {
		weights = 0
		for _, buffer := range p.Main.Buffers {
			if buffer.Home == plan.Constant && buffer.Type.Elem != dtype.Float16 { // of that table a token reads one row
				weights += len(buffer.Constant.Data)
			}
		}
	})
	for _, way := range ways {
		b.Run(way.name, func(b *testing.B) {
			step := start(b, openNamed(b, append(way.options, smelt.Target(settings.CUDA))...))
			agree(b, warm(step), want, way.part)
			for length := prompt + compared; b.Loop(); length++ {
				if length == longest {
					b.StopTimer()
					warm(step)
					length = prompt + compared
					b.StartTimer()
				}
				step(1)
			}
			reportBandwidth(b, weights)
		})
	}
}

// watch shows see each program that is loaded on the GPU.
func watch(t testing.TB, see func(*plan.Program)) {
	t.Cleanup(func() { device.LoadCUDA = loadProgram })
	device.LoadCUDA = func(p *plan.Program, s *settings.Settings) (device.Program, error) {
		see(p)
		return loadProgram(p, s)
	}
}
