package inspect

import (
	"context"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/smelt/smelt/cmd/compile/internal/layered"
	"github.com/smelt/smelt/cmd/compile/internal/progress"
	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/graph"
	"github.com/smelt/smelt/internal/ir/plan"
	"github.com/smelt/smelt/internal/report"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
)

// Page is all that the web page shows. It reaches the page as JSON, from which the script sets only
// the text of elements, so no name from a model is ever markup.
type Page struct {
	Title     string                       `json:"title"`
	Target    string                       `json:"target"`
	MadeUp    bool                         `json:"made_up"`           // the inputs of the measurement
	Sizes     string                       `json:"sizes"`             // of their dims
	Untimed   string                       `json:"untimed,omitempty"` // why there is no measurement
	Dims      []string                     `json:"dims"`              // the definitions of the names for long ones
	Boxes     []pageBox                    `json:"boxes"`
	Layout    layered.Layout               `json:"layout"`
	Arena     report.Arena                 `json:"arena"`
	Languages []string                     `json:"languages"`
	Code      map[string]map[string]string `json:"code"` // by kernel, then by language
	Bodies    []string                     `json:"bodies"`
}

type pageBox struct {
	report.Box
	Kernel *report.Kernel `json:"kernel,omitempty"`
	Body   int            `json:"body"` // its place in Bodies
	MS     *float64       `json:"ms,omitempty"`
	Sized  string         `json:"sized,omitempty"` // Type, with the sizes of the measurement
	Flops  float64        `json:"flops,omitempty"`
}

// Page gathers the page of a model, and times it on the sample or on made-up inputs. Where that fails,
// the page has no times, and Untimed says why.
func (s Subject) Page(ctx context.Context, title string) (*Page, error) {
	p, err := s.program()
	if err != nil {
		return nil, err
	}
	r, err := s.describe(p)
	if err != nil {
		return nil, err
	}
	page := &Page{Title: title, Target: string(s.target()), Languages: Languages(s.Settings.Target), Code: map[string]map[string]string{}}
	for _, name := range r.Names() {
		if page.Code[name], err = s.code(p, r.Launches(name)); err != nil {
			return nil, err
		}
	}
	progress.Say(ctx, "timing the kernels")
	m, err := s.measure(ctx, p)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		page.Untimed = err.Error()
	}
	page.MadeUp, page.Sizes = s.Sample == nil, spell(p.Graph, m.symbols)
	diagram := report.DrawProgram(p)
	page.Arena = report.NewArena(p, diagram, m.symbols)
	page.draw(diagram, r, m, report.NameLongDims(p))
	return page, nil
}

// spell lists the sizes that the dims of the inputs had.
func spell(g *graph.Graph, symbols map[dim.Expr]int64) string {
	var sizes []string
	for _, symbol := range graph.BareSymbols(g.Inputs) {
		if size := fmt.Sprintf("%v = %d", symbol, symbols[symbol]); !slices.Contains(sizes, size) {
			sizes = append(sizes, size)
		}
	}
	return strings.Join(sizes, ", ")
}

func (page *Page) draw(diagram report.Diagram, r *report.Report, m measurement, long *report.LongDims) {
	page.Dims = append([]string{}, long.Definitions...)
	kernels, bodies := map[plan.Step]*report.Kernel{}, map[string]int{}
	for i, k := range r.Kernels {
		kernels[k.Step] = &r.Kernels[i]
	}
	var from [][]int
	for _, b := range diagram {
		box := pageBox{Box: b, Kernel: kernels[b.Step]}
		box.Type = long.Shorten(b.Type)
		if ms, ran := m.ms[b.Step]; ran {
			box.MS, box.Sized, box.Flops = &ms, report.Sized(b.Step.Source().Out, m.symbols), report.Flops(b.Step.Source(), m.symbols)
		}
		if box.Kernel != nil {
			body := long.Shorten(report.BodyText(b.Step.Source()))
			if _, seen := bodies[body]; !seen {
				bodies[body], page.Bodies = len(bodies), append(page.Bodies, body)
			}
			box.Body, box.Kernel.Ops = bodies[body], nil // the body has them
		}
		page.Boxes, from = append(page.Boxes, box), append(from, b.From)
	}
	page.Layout = layered.Arrange(from)
}

// Write writes the page as one file, which refers to no other.
func (page *Page) Write(w io.Writer) error {
	return template.Must(template.New("").Parse(pageHTML)).Execute(w, map[string]any{
		"Page": page, "Style": template.CSS(pageCSS), "Script": template.JS(pageJS),
	})
}
