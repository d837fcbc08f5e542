package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/smelt/smelt/internal/model/onnxpb"
	"github.com/smelt/smelt/internal/testing/onnxtext"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"compile": main}) }

// TestScripts runs testdata/scripts. A script finds the repository at $ROOT, and has these commands
// beside testscript's own:
//
//	model TEXT OUT        write the model that the file TEXT spells as package onnxtext does
//	values PREFIX LIST    write PREFIX_K.pb for the Kth value of a list such as 'float[2] {1, 2}'
//	status N PROGRAM ...  run a program, which must exit with status N
func TestScripts(t *testing.T) {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/scripts",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("ROOT", root)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"model": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[1]), onnxtext.Model(ts.ReadFile(args[0])).Encode(), 0o666))
			},
			"values": func(ts *testscript.TestScript, _ bool, args []string) {
				prefix := ts.MkAbs(args[0])
				ts.Check(os.MkdirAll(filepath.Dir(prefix), 0o777))
				for k, v := range onnxtext.Values(args[1]) {
					ts.Check(os.WriteFile(fmt.Sprintf("%s_%d.pb", prefix, k), onnxpb.EncodeValue(v, ""), 0o666))
				}
			},
			"status": func(ts *testscript.TestScript, _ bool, args []string) {
				err, status := ts.Exec(args[1], args[2:]...), 0
				if exit, ok := errors.AsType[*exec.ExitError](err); ok {
					status = exit.ExitCode()
				} else {
					ts.Check(err)
				}
				if strconv.Itoa(status) != args[0] {
					ts.Fatalf("the exit status is %d, not %s", status, args[0])
				}
			},
		},
	})
}
