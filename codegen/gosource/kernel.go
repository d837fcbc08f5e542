package gosource

import (
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ir/dim"
	"github.com/smelt/smelt/internal/ir/kernel"
	"github.com/smelt/smelt/internal/ir/point"
	"github.com/smelt/smelt/internal/support/dtype"
)

// A kernelPrinter writes a kernel as scalar Go over slices, so that every access is checked.
type kernelPrinter struct {
	function
	reads     int
	symbols   map[string]*variable
	hoisted   map[string]*variable // by their values' text
	views     map[view]*variable
	registers map[int]operand
	facts     map[int]*facts
	lane      string // counts the turns of the vector loop, if one is open
}

type view struct {
	buffer int
	elem   dtype.Type
}

// facts are what a pass over the whole kernel finds out about a register.
type facts struct {
	uses        int
	named       bool // it is used where a whole expression would not do
	accumulator bool
	lanes       bool // a sum or product of floats that is folded, for which the order matters
}

// printKernel returns the Go function that computes the same bits as k does on the portable target.
// It reads so many of its buffers, which it calls x0, x1 and so on, and writes y0, y1 and so on.
func printKernel(name string, k *kernel.Kernel, reads int) string {
	p := &kernelPrinter{
		reads:    reads,
		function: newFunction(), symbols: map[string]*variable{}, hoisted: map[string]*variable{},
		views: map[view]*variable{}, registers: map[int]operand{}, facts: map[int]*facts{},
	}
	params := make([]*variable, k.Params)
	for i := range params {
		params[i] = p.variable("p", 0)
		p.name(kernel.Param(i), params[i])
	}
	p.survey(k.Body, map[int]bool{})
	p.name(kernel.Task, &variable{name: "task", depth: 1})
	p.block("for task := c.First; task < c.Last; task++", func() { p.body(k.Body) })
	return fmt.Sprintf("func %s(c *call) {\n%s%s}\n", name, unpack(params), p.close())
}

// unpack declares the parameters that are used, a few to a line.
func unpack(params []*variable) (text string) {
	params = slices.DeleteFunc(params, func(v *variable) bool { return !v.used })
	for line := range slices.Chunk(params, 5) {
		text += list(line) + " := " + list(each(line, func(v *variable) string { return "c.Param(" + v.name[1:] + ")" })) + "\n"
	}
	return text
}

func (p *kernelPrinter) name(symbol dim.Expr, v *variable) { p.symbols[symbol.Atom().Name] = v }

func (p *kernelPrinter) about(r kernel.Reg) *facts {
	if p.facts[r.ID] == nil {
		p.facts[r.ID] = &facts{}
	}
	return p.facts[r.ID]
}

// survey gathers facts. here holds the registers that body computes.
func (p *kernelPrinter) survey(body []kernel.Stmt, here map[int]bool) {
	use := func(named bool, regs ...kernel.Reg) {
		for _, r := range regs {
			f := p.about(r)
			f.uses, f.named = f.uses+1, f.named || named || !here[r.ID]
		}
	}
	for _, s := range body {
		var lookups []kernel.Lookup
		switch s := s.(type) {
		case *kernel.Loop:
			p.survey(s.Body, map[int]bool{})
		case *kernel.Compute:
			// vet objects to some chains of && and ||, though they are right.
			use(s.Dst.Type == dtype.Bool && len(s.Args) > 0 && s.Args[0].Type == dtype.Bool, s.Args...)
			here[s.Dst.ID] = true
		case *kernel.Index:
			here[s.Dst.ID] = true
		case *kernel.Load:
			if lookups, here[s.Dst.ID] = s.From.Lookups, true; len(s.Guards) > 0 {
				use(false, s.Else)
			}
		case *kernel.Store:
			lookups = s.To.Lookups
			use(false, s.Src)
		case *kernel.Lookup:
			use(false, s.From)
		case *kernel.Accumulate:
			p.about(s.Acc).accumulator = true
			use(s.Src.Type == dtype.Bool, s.Src)
		case *kernel.Fold:
			f := p.about(s.Acc)
			f.accumulator, f.lanes = true, s.Acc.Type.IsFloat() && (s.Leaf == point.Add || s.Leaf == point.Mul)
		}
		for _, l := range lookups {
			use(false, l.From)
		}
	}
}

func (p *kernelPrinter) body(body []kernel.Stmt) {
	for _, s := range body {
		switch s := s.(type) {
		case *kernel.Loop:
			p.loop(s)
		case *kernel.Let:
			p.name(s.Var, p.define("n", p.typedIndex(s.Value)))
		case *kernel.Compute:
			p.compute(s)
		case *kernel.Index:
			p.assign(s.Dst, operand{text: p.typedIndex(s.Value), form: compound})
		case *kernel.Load:
			p.load(s)
		case *kernel.Store:
			p.printf("%s = %s", p.element(s.To, s.Src.Type), p.use(s.Src).text)
		case *kernel.Lookup:
			p.lookup(*s)
		case *kernel.Accumulate:
			p.accumulate(s)
		case *kernel.Fold:
			p.fold(s)
		case *kernel.Contract:
			p.contract(s)
		case *kernel.BlockContract:
			p.blockContract(s)
		}
	}
}

func (p *kernelPrinter) loop(s *kernel.Loop) {
	i, to := p.variable("i", p.depth()+1), p.typedIndex(s.To)
	head, lane := fmt.Sprintf("for %v := range %s", i.name, to), i.name
	if s.From != (dim.Expr{}) {
		from := p.define("n", p.typedIndex(s.From))
		head = fmt.Sprintf("for %v, end := %v, %s; %[1]v < end; %[1]v++", i, from, to)
		lane = fmt.Sprintf("(%v-%v)", i, from)
	}
	p.name(s.Var, i)
	if s.Vector {
		defer func(outer string) { p.lane = outer }(p.lane)
		p.lane = lane
	}
	body := p.nested(func() { p.body(s.Body) })
	if !i.used && !strings.Contains(body, "["+lane+"&") {
		head = "for range " + to
	}
	p.printf("%s {\n%s}", head, body)
}

// slice returns the variable that holds a buffer as elements of a type.
func (p *kernelPrinter) slice(buffer int, elem dtype.Type) *variable {
	key := view{buffer, elem}
	if p.views[key] == nil {
		name, bytes := fmt.Sprintf("x%d", buffer), fmt.Sprintf("c.Buffer(%d)", buffer)
		if buffer >= p.reads {
			name = fmt.Sprintf("y%d", buffer-p.reads)
		} else if buffer == kernel.Scratch {
			name, bytes = "scratch", "c.ScratchBytes()"
		}
		if p.taken[name]++; p.taken[name] > 1 {
			name += exported(elem.String())
		}
		p.views[key] = p.declare(&variable{name: name}, fmt.Sprintf("view[%s](%s)", storage(elem), bytes))
	}
	return p.views[key]
}

// element checks the lookups of an access, and returns its element.
func (p *kernelPrinter) element(a kernel.Access, elem dtype.Type) string {
	for _, l := range a.Lookups {
		p.lookup(l)
	}
	return fmt.Sprintf("%v[%s]", p.slice(a.Buffer, elem), p.offset(a.Offset))
}

func (p *kernelPrinter) lookup(l kernel.Lookup) {
	from := p.use(l.From).text
	if l.From.Type != dtype.Int64 {
		from = call("int64", from)
	}
	at := p.define("at", fmt.Sprintf("c.Lookup(%d, %s, %s)", l.Site, from, p.index(l.Extent)))
	p.printf("if %v < 0 {\nreturn\n}", at)
	p.name(l.Var, at)
}

// offset is index for a subscript. Go refuses a constant one that no slice could have, even in
// code that a guard keeps from running.
func (p *kernelPrinter) offset(e dim.Expr) string {
	if n, ok := e.Const(); ok && (n < 0 || n != int64(int32(n))) {
		return p.define("n", p.typedIndex(e)).String()
	}
	return p.index(e)
}

func (p *kernelPrinter) load(s *kernel.Load) {
	if len(s.Guards) == 0 {
		p.registers[s.Dst.ID] = named(p.define("v", p.element(s.From, s.Dst.Type)))
		return
	}
	dst := p.define("v", p.use(s.Else).typed(s.Dst.Type))
	guards := each(s.Guards, func(g kernel.Guard) string { return call("within", p.index(g.Index), p.index(g.Extent)) })
	p.block("if "+strings.Join(guards, " && "), func() { p.printf("%s = %s", dst.name, p.element(s.From, s.Dst.Type)) })
	p.registers[s.Dst.ID] = named(dst)
}

// longestInline bounds an expression that is written into its user, so that lines stay readable.
const longestInline = 40

func (p *kernelPrinter) assign(r kernel.Reg, x operand) {
	if f := p.about(r); f.uses != 1 || f.named || len(x.text) > longestInline {
		x = named(p.define("v", x.typed(r.Type)))
	}
	p.registers[r.ID] = x
}

func (p *kernelPrinter) use(r kernel.Reg) operand {
	x := p.registers[r.ID]
	if x.variable != nil {
		x.variable.used = true
	}
	if p.about(r).lanes && p.lane == "" {
		x.text += "[0]"
	} else if p.about(r).lanes {
		x.text += "[" + p.lane + "&(lanes-1)]"
	}
	return x
}

func (p *kernelPrinter) compute(s *kernel.Compute) {
	if s.Leaf == point.Const {
		p.constant(s.Dst, literal(s.Dst.Type, s.Bits))
		return
	}
	args := each(s.Args, p.use)
	// Go would work out an expression of constants by rules of its own.
	if !slices.ContainsFunc(args, func(x operand) bool { return x.form != constant }) {
		args[0] = named(p.define("v", args[0].typed(s.Args[0].Type)))
	}
	if slices.ContainsFunc(s.Args, func(r kernel.Reg) bool { return p.about(r).accumulator }) {
		p.about(s.Dst).named = true // It may change before its user is reached.
	}
	p.assign(s.Dst, apply(s.Leaf, s.Args[len(args)-1].Type, s.Dst.Type, args))
}

func (p *kernelPrinter) constant(r kernel.Reg, x operand) {
	switch f := p.about(r); {
	case f.lanes:
		x = named(p.define("acc", call("spread", x.typed(r.Type))))
	case f.accumulator:
		x = named(p.define("acc", x.typed(r.Type)))
	case x.form != constant:
		x = named(p.declare(p.variable("k", 0), x.text))
	}
	p.registers[r.ID] = x
}

func (p *kernelPrinter) accumulate(s *kernel.Accumulate) {
	acc, src := p.use(s.Acc), p.use(s.Src)
	if s.Leaf == point.Add {
		p.printf("%s += %s", acc.text, src.text)
	} else {
		p.printf("%s = %s", acc.text, apply(s.Leaf, s.Acc.Type, s.Acc.Type, []operand{acc, src}).text)
	}
}

func (p *kernelPrinter) fold(s *kernel.Fold) {
	text := p.registers[s.Acc.ID].variable.String()
	if p.about(s.Acc).lanes {
		text = call("fold"+exported(s.Leaf.String()), text)
	}
	p.registers[s.Dst.ID] = named(p.define("v", text))
}

func (p *kernelPrinter) contract(s *kernel.Contract) {
	start, n := p.start, p.size
	sum, left, right := s.Types()
	function, matrices := "gemmContract", []string{start(s.C, sum), start(s.A, left), start(s.B, right)}
	function += map[dtype.Type]string{dtype.Uint8: "Bytes", dtype.BFloat16: "Pairs"}[s.Type]
	p.printf("%s(%s, gemmShape{\nRows: %s, Panels: %s, Depth: %s, Resume: %s != 0,\nCRow: %s, ARow: %s, BPanel: %s, BDepth: %s,\n})",
		function, list(matrices), n(s.Rows), n(s.Panels), n(s.Depth), p.index(s.Resume), n(s.CRow), n(s.ARow), n(s.BPanel), n(s.BDepth))
}

func (p *kernelPrinter) blockContract(s *kernel.BlockContract) {
	bytes := func(a kernel.Address, t dtype.Type) string {
		return p.start(kernel.Address{Buffer: a.Buffer, Offset: a.Offset.Times(t.Size())}, dtype.Uint8)
	}
	units, zeros, types := "nil", "nil", "Scale: "+elemName(s.ScaleType)
	if s.Left == dtype.Int8 {
		units = p.start(s.AScales, dtype.Float32)
	}
	if s.ZeroType != dtype.Invalid {
		zeros, types = bytes(s.BZeros, s.ZeroType), types+", Zero: "+elemName(s.ZeroType)
	}
	operands := []string{p.start(s.C, dtype.Float32), p.start(s.A, s.Left), units, p.start(s.B, dtype.Uint32), bytes(s.BScales, s.ScaleType), zeros}
	p.printf("gemmContractBlocks(%s, gemmBlocks{\nRows: %s, Panels: %s, CRow: %s,\nBits: %d, Block: %d, Blocks: %d, %s,\n})",
		list(operands), p.size(s.Rows), p.size(s.Panels), p.size(s.CRow), s.Bits, s.Block, s.Blocks, types)
}

// start is a pointer to the first element of a matrix.
func (p *kernelPrinter) start(a kernel.Address, t dtype.Type) string {
	return call("start", p.slice(a.Buffer, t).String(), p.index(a.Offset))
}

// size is index for an int.
func (p *kernelPrinter) size(e dim.Expr) string {
	if n, ok := e.Const(); ok && n == int64(int32(n)) {
		return p.index(e)
	}
	return call("int", p.offset(e))
}
