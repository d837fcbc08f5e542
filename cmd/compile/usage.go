package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/smelt/smelt/internal/suggest"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// guide makes root and its verbs take one model unless they say otherwise, complete its name, and say
// what a slip may have meant.
func guide(root *cobra.Command) {
	root.SetFlagErrorFunc(explainFlag)
	for _, cmd := range append(root.Commands(), root) {
		if cmd.Args != nil {
			continue
		}
		cmd.Args = oneModel
		cmd.ValidArgsFunction = cobra.FixedCompletions([]string{"onnx", "smelt"}, cobra.ShellCompDirectiveFilterFileExt)
	}
	// A shell cannot offer verbs and filter files at once.
	root.ValidArgsFunction = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)

	// Left alone, cobra takes an unknown shell for a call for help, and succeeds.
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Args = cobra.ArbitraryArgs
	completion.RunE = func(*cobra.Command, []string) error { return errors.New("name a shell: bash, fish, powershell or zsh") }
}

func oneModel(cmd *cobra.Command, args []string) error {
	switch err := wrongVerb(cmd, args); {
	case err != nil:
		return err
	case len(args) == 0:
		return errors.New("name a model: an .onnx file or an artifact")
	case len(args) > 1:
		return fmt.Errorf("there must be one model, but the arguments are %s", suggest.List(args))
	}
	return nil
}

// wrongVerb reports a first argument that is no file, and looks like a verb or stands where one would.
func wrongVerb(cmd *cobra.Command, args []string) error {
	if cmd.HasParent() || len(args) == 0 {
		return nil
	}
	var verbs []string
	for _, verb := range cmd.Commands() {
		if !verb.Hidden {
			verbs = append(verbs, verb.Name())
		}
	}
	_, near := suggest.Nearest(args[0], verbs)
	switch _, err := os.Stat(args[0]); {
	case err == nil:
		return nil
	case args[0] == "version":
		return errors.New(`"version" is not a verb; did you mean --version?`)
	case near || len(args) > 1:
		return fmt.Errorf("%q is not a verb; %s", args[0], suggest.Hint(args[0], verbs))
	}
	return nil
}

func explainFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	if err := wrongVerb(cmd, cmd.Flags().Args()); err != nil {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	name := cmp.Or(unknown.GetSpecifiedShortnames(), unknown.GetSpecifiedName())
	if near, ok := suggest.Nearest(name, names); ok {
		return fmt.Errorf("%w; did you mean --%s?", err, near)
	}
	for _, verb := range cmd.Commands() {
		if verb.Flags().Lookup(name) != nil {
			return fmt.Errorf("%w; it needs a verb, as in '%s'", err, verb.CommandPath())
		}
	}
	return err
}

// offer completes a flag's value from a list.
func offer(cmd *cobra.Command, flag string, choices []string) {
	cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}
