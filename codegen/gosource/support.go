package gosource

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/support"
)

// An emitted package is one folder that imports nothing of its own, so it builds at any import
// path. Its support code is our own packages, flattened: pool.Client becomes poolClient, and only
// the declarations that the model needs are kept.

const ours = "github.com/smelt/smelt/internal/support/"

// public names the types of package standalone that are part of an emitted package's API.
var public = []string{"Tensor", "Map"}

// supportCode holds the declarations of the packages that have been loaded.
type supportCode struct {
	files        *token.FileSet
	packages     map[string]*types.Package
	declarations []*declaration
	byName       map[string][]*declaration
	mentioned    map[string]bool // in the code so far; a field or method has a dot before it
}

type declaration struct {
	text    string
	origin  string // such as "pool/client.go"
	build   string // the file's //go:build line
	imports []string
	also    []string // the names that must all be mentioned for it to be needed, if one will not do
	methods string   // code that mentions those of the interfaces that it declares
	kept    bool
}

func newSupport() *supportCode {
	s := &supportCode{files: token.NewFileSet(), packages: map[string]*types.Package{}, byName: map[string][]*declaration{}}
	s.mentioned = map[string]bool{".String": true, ".Error": true, ".Unwrap": true} // by packages fmt and errors
	for _, dir := range []string{"standalone", "gemm", "cpu"} {
		s.Import(ours + dir)
	}
	return s
}

// libraryFunction returns the flat name of the library's function that has a name, if one does.
func (s *supportCode) libraryFunction(name string) (string, bool) {
	dirs, _ := fs.Glob(support.Sources, "library/*")
	for _, dir := range append([]string{"library"}, dirs...) {
		if strings.Contains(dir, ".") {
			continue
		}
		pkg, _ := s.Import(ours + dir)
		if f, ok := pkg.Scope().Lookup(name).(*types.Func); ok && f.Exported() {
			return flatName(f), true
		}
	}
	return "", false
}

var majorVersion = regexp.MustCompile(`/v\d+$`)

// Import loads a package of ours. Any other is taken to be empty, which gives type errors but still
// tells what each of our names refers to, and so needs no Go installation.
func (s *supportCode) Import(importPath string) (*types.Package, error) {
	if s.packages[importPath] != nil {
		return s.packages[importPath], nil
	}
	dir, isOurs := strings.CutPrefix(importPath, ours)
	if !isOurs {
		pkg := types.NewPackage(importPath, path.Base(majorVersion.ReplaceAllString(importPath, "")))
		pkg.MarkComplete()
		return pkg, nil
	}
	names, _ := fs.Glob(support.Sources, dir+"/*.go")
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") })
	files := each(names, func(name string) *ast.File {
		file, _ := parser.ParseFile(s.files, name, source(name), parser.ParseComments|parser.SkipObjectResolution)
		return file
	})
	info := &types.Info{Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{}}
	pkg, _ := (&types.Config{Importer: s, Error: func(error) {}}).Check(importPath, s.files, files, info)
	s.packages[importPath] = pkg
	for i, file := range files {
		text := source(names[i])
		for _, d := range file.Decls {
			s.add(d, pkg, info, names[i], text)
		}
	}
	return pkg, nil
}

func source(name string) string {
	text, _ := support.Sources.ReadFile(name)
	return string(text)
}

// need returns what code refers to, directly or not, and is not kept already. It keeps those.
func (s *supportCode) need(code string) []*declaration {
	fresh := map[*declaration]bool{}
	for pending := []string{code}; len(pending) > 0; pending = pending[1:] {
		for name := range identifiers(pending[0]) {
			s.mentioned[name] = true
			for _, d := range s.byName[name] {
				if !d.kept && !slices.ContainsFunc(d.also, func(name string) bool { return !s.mentioned[name] }) {
					d.kept, fresh[d], pending = true, true, append(pending, d.text, d.methods)
				}
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(s.declarations), func(d *declaration) bool { return !fresh[d] })
}

var (
	assemblySymbol = regexp.MustCompile(`·\w+`)
	forOneMachine  = regexp.MustCompile(`_(amd64|arm64|darwin|linux|windows)\.go$`)
)

// supportFiles lays out declarations. Those for some machines only keep files of their own.
func (e *emitter) supportFiles(declarations []*declaration) {
	var names []string
	grouped := map[string][]*declaration{}
	for _, d := range declarations {
		name := "support.go"
		if d.build != "" || forOneMachine.MatchString(d.origin) {
			name = "support_" + strings.ReplaceAll(d.origin, "/", "_")
		}
		if grouped[name] == nil {
			names = append(names, name)
		}
		grouped[name] = append(grouped[name], d)
	}
	for _, name := range names {
		first := grouped[name][0]
		e.goFile(name, first.build, "", grouped[name]...)
		assembly := source(strings.TrimSuffix(first.origin, ".go") + ".s")
		if pkg := e.support.packages[ours+path.Dir(first.origin)]; assembly != "" {
			e.textFile(strings.TrimSuffix(name, ".go")+".s", assemblySymbol.ReplaceAllStringFunc(assembly, func(symbol string) string {
				return "·" + flatName(pkg.Scope().Lookup(strings.TrimPrefix(symbol, "·")))
			}))
		}
	}
}
