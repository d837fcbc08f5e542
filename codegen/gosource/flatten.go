package gosource

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

func flatName(obj types.Object) string {
	name, pkg := obj.Name(), obj.Pkg()
	if pkg.Name() != "standalone" && !obj.Exported() && pkg.Scope().Lookup(capitalised(name)) != nil {
		name += "_"
	}
	return flat(pkg.Name(), name)
}

// flat is the name in an emitted package of what one of ours declares.
func flat(pkg, name string) string {
	switch {
	case pkg == "standalone" && slices.Contains(public, name):
		return name
	case pkg == "standalone":
		return strings.ToLower(name[:1]) + name[1:]
	case strings.HasPrefix(capitalised(name), "Err") && !strings.HasPrefix(name, "Error"): // as linters want errors named
		return "err" + capitalised(pkg) + name[len("Err"):]
	}
	return pkg + capitalised(name)
}

// global returns the declaration at the top level of one of our packages that obj stands for.
func global(obj types.Object) types.Object {
	if field, ok := obj.(*types.Var); ok && field.Embedded() {
		t := field.Type()
		if pointer, ok := t.(*types.Pointer); ok {
			t = pointer.Elem()
		}
		if named, ok := t.(*types.Named); ok {
			obj = named.Obj()
		}
	}
	if obj == nil || obj.Pkg() == nil || !strings.HasPrefix(obj.Pkg().Path(), ours) || obj.Parent() != obj.Pkg().Scope() {
		return nil
	}
	return obj
}

// declared returns the identifiers that d declares, and its comment.
func declared(d ast.Decl) (names []*ast.Ident, doc *ast.CommentGroup) {
	if f, ok := d.(*ast.FuncDecl); ok {
		return []*ast.Ident{f.Name}, f.Doc
	}
	for _, spec := range d.(*ast.GenDecl).Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			names = append(names, spec.Name)
		case *ast.ValueSpec:
			names = append(names, spec.Names...)
		}
	}
	return names, d.(*ast.GenDecl).Doc
}

// add files a declaration under its flat names. An init has none: it could only fill a table by
// which smelt finds functions, and emitted code calls them directly.
func (s *supportCode) add(d ast.Decl, pkg *types.Package, info *types.Info, origin, text string) {
	out := &declaration{origin: origin}
	if strings.HasPrefix(text, "//go:build") {
		out.build, _, _ = strings.Cut(text, "\n")
	}
	own, doc := declared(d)
	if f, ok := d.(*ast.FuncDecl); ok && f.Recv != nil {
		own = nil
		ast.Inspect(f.Recv.List[0].Type, func(n ast.Node) bool {
			if id, ok := n.(*ast.Ident); ok && own == nil {
				own = append(own, id)
			}
			return true
		})
		// The library's methods may be there for an interface of another package, so all are kept.
		if !strings.HasPrefix(origin, "library/") {
			out.also = []string{flatName(pkg.Scope().Lookup(own[0].Name)), "." + f.Name.Name}
			s.byName[out.also[1]] = append(s.byName[out.also[1]], out)
		}
	}
	offset := func(p token.Pos) int { return s.files.Position(p).Offset }
	var flat strings.Builder
	copied := offset(d.Pos())
	replace := func(n ast.Node, obj types.Object) {
		flat.WriteString(text[copied:offset(n.Pos())] + flatName(obj))
		copied = offset(n.End())
	}
	ast.Inspect(d, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.SelectorExpr:
			id, _ := n.X.(*ast.Ident)
			if imported, ok := info.Uses[id].(*types.PkgName); ok {
				if importPath := imported.Imported().Path(); strings.HasPrefix(importPath, ours) {
					replace(n, imported.Imported().Scope().Lookup(n.Sel.Name))
				} else {
					out.imports = append(out.imports, importLine(imported))
				}
				return false
			}
		case *ast.InterfaceType:
			for _, method := range n.Methods.List {
				for _, name := range method.Names {
					out.methods += " _." + name.Name
				}
			}
		case *ast.IndexExpr:
			// The checker skips the argument of a generic type that it does not know.
			if id, ok := n.Index.(*ast.Ident); ok && info.Uses[id] == nil {
				info.Uses[id] = pkg.Scope().Lookup(id.Name)
			}
		case *ast.Ident:
			obj := global(info.ObjectOf(n))
			if slices.Contains(own, n) { // The files for two machines may declare the same name.
				obj = pkg.Scope().Lookup(n.Name)
			}
			if obj != nil {
				replace(n, obj)
			}
		}
		return true
	})
	out.text = flat.String() + text[copied:offset(d.End())]

	var comment string
	if doc != nil {
		comment = text[offset(doc.Pos()):offset(d.Pos())]
	}
	for _, id := range own {
		if obj := pkg.Scope().Lookup(id.Name); obj != nil {
			s.byName[flatName(obj)] = append(s.byName[flatName(obj)], out)
			comment = strings.Replace(comment, "// "+id.Name+" ", "// "+flatName(obj)+" ", 1)
		}
	}
	out.text, s.declarations = comment+out.text, append(s.declarations, out)
}

func importLine(p *types.PkgName) string {
	if p.Name() != p.Imported().Name() {
		return fmt.Sprintf("%s %q", p.Name(), p.Imported().Path())
	}
	return fmt.Sprintf("%q", p.Imported().Path())
}
