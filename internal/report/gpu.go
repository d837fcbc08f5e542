package report

import "github.com/smelt/smelt/internal/ir/plan"

// Copy is a value that crosses between a GPU and the host in the course of a run.
type Copy struct {
	To   string `json:"to"` // "host" or "device"
	Type string `json:"type"`
	For  string `json:"for"` // the node that reads it there
}

// OnGPU describes a program that was lowered for a GPU.
func OnGPU(p *plan.Program) *Report {
	r := describe(p, func(k *Kernel) {
		if launch, ok := k.Step.(*plan.Launch); !ok {
			k.RunsOn = "host"
		} else if launch.Product != nil {
			k.RunsOn = "cuBLAS"
		} else {
			k.RunsOn = "device"
		}
	})
	r.copies(p.Main, map[*plan.Buffer]string{})
	return r
}

// copies follows the one side that holds each buffer which a step has made. What a subgraph takes
// and gives is counted as on the device.
func (r *Report) copies(b *plan.Block, only map[*plan.Buffer]string) {
	put := func(side string, buffers []*plan.Buffer) {
		for _, buffer := range buffers {
			only[buffer] = side
		}
	}
	for _, segment := range b.Segments {
		for _, step := range segment.Steps {
			read := func(side string, buffer *plan.Buffer) {
				if only[buffer] != "" && only[buffer] != side && buffer.Type.IsPlain() {
					r.Copies, only[buffer] = append(r.Copies, Copy{side, buffer.Type.String(), step.Source().Label()}), ""
				}
			}
			onHost := func(operands ...plan.Operand) {
				for _, operand := range operands {
					read("host", operand.Buffer)
				}
			}
			switch step := step.(type) {
			case *plan.Launch:
				reads := len(step.Buffers) - step.Writes
				for _, buffer := range step.Buffers[:reads] {
					read("device", buffer)
				}
				put("device", step.Buffers[reads:])
			case *plan.Fill:
				only[step.To] = "host"
			case *plan.Bind:
				onHost(step.Values)
			case *plan.Call:
				onHost(step.Args...)
				put("host", step.Results)
			case *plan.If:
				onHost(step.Args[0])
				for _, branch := range []*plan.Block{step.Then, step.Else} {
					put("device", branch.Inputs)
					r.copies(branch, only)
				}
				put("device", step.Results)
			case *plan.Loop:
				onHost(step.Args[:2]...)
				put("host", step.Body.Inputs[:1])
				put("device", step.Body.Inputs[1:])
				r.copies(step.Body, only)
				onHost(step.Body.Outputs[0])
				onHost(step.Body.Outputs[1+step.Carried:]...)
				put("device", step.Results[:step.Carried])
				put("host", step.Results[step.Carried:])
			}
		}
	}
}
