// Package cudasrc prints kernels as CUDA C++, one __global__ function each, with no headers.
//
// A task belongs to a team of threads, its lanes: part of a warp, or a whole block. They deal out
// the iterations of a vector loop, and all run the code outside it. How many there are is chosen
// at launch, so one function serves short rows and long ones. tasks.cuh has the details.
//
// Products, attention and the like are routines: templates that are written by hand, one to a file,
// and that a kernel calls with lambdas for its operands and its epilogue.
//
// A function's arguments are the kernel's buffers, its parameters and the number of tasks. Then come
// the spill memory and the bytes per task if it uses scratch, the counters of arrivals if its tasks
// share results, and the Fault and a number for the launch if it has lookups.
package cudasrc

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
)

//go:embed *.cuh
var files embed.FS

// Options returns those that a compiler needs to give the source its meaning: a product and a sum
// round separately unless a kernel asks for an FMA. Code for the launches that Shape calls ordinary is quicker.
func Options(ordinary bool) []string {
	options := []string{"--std=c++17", "--fmad=false"}
	if ordinary {
		return append(options, "-DORDINARY=1")
	}
	return options
}

// Function is a printed kernel.
type Function struct {
	Name                 string
	Kernel               *kernel.Kernel
	Routine              *kernel.Routine // or nil
	UsesScratch, LooksUp bool
	SharesResults        bool // its scratch memory is for other tasks to read, and so is never in shared memory

	comment, body     string
	live              bool
	arguments, params []string
	runs              []*run
	dealt, byFours    map[*kernel.Loop]bool
}

// Print writes k as a function of the given name, under a comment, which may be any text.
func Print(k *kernel.Kernel, name, comment string) *Function {
	use := usesOf(k.Body)
	f := &Function{Name: name, UsesScratch: use.touches(kernel.Scratch), LooksUp: use.looksUp, Kernel: k}
	p := printer{types: use.types, changed: map[kernel.Reg]bool{}, dealt: map[*kernel.Loop]bool{}, team: "team"}
	findDealt(k.Body, p.dealt)
	f.dealt, f.byFours = p.dealt, map[*kernel.Loop]bool{}
	walk(k.Body, func(s kernel.Stmt) {
		switch s := s.(type) {
		case *kernel.Accumulate:
			p.changed[s.Acc] = true
		case *kernel.Loop:
			f.byFours[s] = s.Vector && goesByFours(s)
		case *kernel.Routine:
			f.Routine, f.SharesResults = s, s.Parts != dim.Expr{}
			f.UsesScratch = f.SharesResults
		}
	})
	for n := range k.Params {
		f.params = append(f.params, variable(kernel.Param(n)))
	}

	f.comment, f.arguments, p.depth = comment, f.listArguments(use), 1
	if use.touches(kernel.Scratch) {
		p.line("char* const scratch = task_scratch(spill, scratch_bytes);")
	}
	print := p.statements // a task has one lane
	if p.needsTeam(k.Body) {
		p.line("const Team team = task_team();")
		print = p.uniform
	}
	p.open("for (idx task = first_task(); task < tasks; task += task_stride())")
	print(k.Body)
	// Tasks have only their scratch memory in common.
	p.separate(uses{writes: map[int]bool{kernel.Scratch: true}})
	p.close()
	p.close()
	f.body, f.runs = p.text.String(), p.runs
	return f
}

// Source is the text of f.
func (f *Function) Source() string {
	var p printer
	for line := range strings.Lines(f.comment) {
		p.line("// %s", plain(line))
	}
	p.line(`extern "C" __global__ void __launch_bounds__(%s) %s(`, f.launchBounds(), f.Name)
	if !f.live {
		p.open("    %s)", strings.Join(f.arguments, ", "))
		return p.text.String() + f.body
	}
	p.open("    %s, const int64* changes)", strings.Join(f.arguments, ", "))
	for i, argument := range f.arguments {
		p.line("advance(%s, changes[%d]);", argument[strings.LastIndexByte(argument, ' ')+1:], i)
	}
	return p.text.String() + f.body
}

// launchBounds gives the most threads in a block, and perhaps how many blocks a multiprocessor should hold.
// Left to choose that, ptxas spills a few registers of a long kernel to make room for one more block.
func (f *Function) launchBounds() string {
	switch {
	case f.Routine != nil && f.Routine.Large:
		return fmt.Sprint(blockThreads, ", 1") // 255 registers
	case f.Routine != nil || f.LooksUp:
		return fmt.Sprint(blockThreads, ", 2") // 128
	}
	return fmt.Sprint(blockThreads)
}

// Live returns f with one more argument: the address in device memory of a number to add to each of
// the others. A CUDA graph fixes the arguments of its launches, and can so still follow a growing length.
func (f *Function) Live() *Function {
	live := *f
	live.Name, live.live = f.Name+"_live", true
	return &live
}

func (f *Function) listArguments(use uses) []string {
	var arguments []string
	for b := range f.Kernel.Buffers {
		pointee := "void"
		if t, ok := use.types[b]; ok {
			pointee = typeName(t)
		}
		if !use.writes[b] {
			pointee = "const " + pointee
		}
		arguments = append(arguments, fmt.Sprintf("%s* b%d", pointee, b))
	}
	for _, name := range f.params {
		arguments = append(arguments, "idx "+name)
	}
	arguments = append(arguments, "idx tasks")
	if f.UsesScratch {
		arguments = append(arguments, "char* spill", "int64 scratch_bytes")
	}
	if f.SharesResults {
		arguments = append(arguments, "uint32* arrivals")
	}
	if f.LooksUp {
		arguments = append(arguments, "Fault* fault", "int64 launch")
	}
	return arguments
}

// plain keeps a line within its comment, which a line break would end and a backslash extend.
func plain(line string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' || r == '\\' {
			return '?'
		}
		return r
	}, strings.TrimRight(line, "\n"))
}

// Module returns one source file that holds functions and all that they need.
func Module(functions []*Function) string {
	head := fmt.Sprintf("// Code generated by smelt. DO NOT EDIT.\n// Compile it with %s. The kernels are at the end.\n", strings.Join(Options(false), " "))
	names := []string{"elements.cuh", "tasks.cuh"}
	for _, f := range functions {
		if f.Routine != nil {
			names = append(append(names, "routines.cuh"), routineFiles[f.Routine.Name]...)
		}
	}
	parts := []string{head}
	for i, name := range names {
		if text, _ := files.ReadFile(name); slices.Index(names, name) == i {
			parts = append(parts, string(text))
		}
	}
	for _, f := range functions {
		parts = append(parts, f.Source())
	}
	return strings.Join(parts, "\n")
}
