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
		k.RunsOn = "host"
		if launch, ok := k.Step.(*plan.Launch); ok {
			k.RunsOn = "device"
			if library := p.Kernels[launch.Kernel].Library; library != nil {
				k.RunsOn = library.Name()
			}
		}
	})
	p.Main.Walk(func(step plan.Step) {
		if t, ok := step.(*plan.Transfer); ok && t.Usual {
			r.Copies = append(r.Copies, Copy{t.To.String(), t.Buffer.Type.String(), t.Node.Label()})
		}
	})
	return r
}
