package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// GPURun is what a GPU is given for some sizes. The launches of a subgraph stand once.
type GPURun struct {
	Sizes       map[string]int64 `json:"sizes"`
	Launches    []GPULaunch      `json:"launches"`
	Memory      int64            `json:"memory"`                 // the bytes of temporaries and scratch memory
	NoRegisters string           `json:"no_registers,omitempty"` // why those could not be counted
}

// GPULaunch is a launch of a kernel, or a call of one of NVIDIA's libraries, which chooses its own grid.
type GPULaunch struct {
	Kernel    string `json:"kernel"`
	Title     string `json:"title"`
	Variant   string `json:"variant,omitempty"`
	Library   string `json:"library,omitempty"`
	Blocks    int    `json:"blocks,omitempty"`
	Threads   int    `json:"threads,omitempty"`   // in each block
	Shared    int    `json:"shared,omitempty"`    // bytes for each block
	Registers int    `json:"registers,omitempty"` // for each thread
	Spilled   int    `json:"spilled,omitempty"`   // bytes for each thread
	Bytes     int64  `json:"bytes"`               // the least that it reads and writes
}

func (r *GPURun) print(w io.Writer) {
	var sizes []string
	for _, name := range slices.Sorted(maps.Keys(r.Sizes)) {
		sizes = append(sizes, fmt.Sprintf(", %s = %d", name, r.Sizes[name]))
	}
	fmt.Fprintf(w, "\nlaunches on an H100%s: %d, with %d bytes of temporaries\n", strings.Join(sizes, ""), len(r.Launches), r.Memory)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  kernel\tblocks\tthreads\tshared\tregisters\tbytes moved\tvariant\ttitle")
	for _, l := range r.Launches {
		registers := "-"
		if l.Spilled > 0 {
			registers = fmt.Sprintf("%d, and %d bytes spilled", l.Registers, l.Spilled)
		} else if l.Registers > 0 {
			registers = fmt.Sprint(l.Registers)
		}
		grid := fmt.Sprintf("%d\t%d\t%d", l.Blocks, l.Threads, l.Shared)
		if l.Library != "" {
			grid = "-\t-\t-"
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\t%d\t%s\t%s\n", l.Kernel, grid, registers, l.Bytes, cmp.Or(l.Variant, "-"), l.Title)
	}
	table.Flush()
	if r.NoRegisters != "" {
		fmt.Fprintln(w, "  Registers and static shared memory are not counted:", r.NoRegisters)
	}
}
