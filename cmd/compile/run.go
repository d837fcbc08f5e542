package main

import (
	"fmt"
	"os"

	"github.com/smelt/smelt/cmd/compile/internal/progress"
	"github.com/smelt/smelt/cmd/compile/internal/tensorfile"
	"github.com/smelt/smelt/internal/support/value"
	"github.com/spf13/cobra"
)

// runFlags are the flags of the verbs that run a model.
type runFlags struct {
	modelFlags
	inputs inputFlags
}

func (f *runFlags) add(cmd *cobra.Command) {
	f.addRunning(cmd)
	f.inputs.add(cmd)
}

func runCommand() *cobra.Command {
	var flags runFlags
	var out string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "run MODEL",
		Short: "Run a model once",
		Long:  "Run a model once, and print a summary of each output unless --out or --json asks for them whole.",
		Example: `  compile run model.onnx --random
  compile run model.onnx --input pixels=photo.npy --out scores.npy
  compile run model.onnx --input tokens.npz --input 'scale=[0.5]' --json
  compile run model.smelt --data inputs --out outputs`,
		RunE: verb(func(cmd *cobra.Command, path string) error {
			if asJSON && out != "" {
				return misusef("--json prints the outputs; to write them as JSON, end --out in .json")
			}
			outputs, err := flags.run(cmd, path)
			if err != nil {
				return err
			}
			progress.Say(cmd.Context(), "writing the outputs")
			switch info, err := os.Stat(out); {
			case asJSON:
				return tensorfile.WriteJSON(cmd.OutOrStdout(), outputs)
			case tensorfile.Known(out) && (err != nil || !info.IsDir()):
				return tensorfile.Write(out, outputs)
			case out != "":
				return tensorfile.WriteNumbered(out, outputs)
			}
			for _, v := range outputs {
				fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", v.Name, tensorfile.Summary(v.Value))
			}
			return nil
		}),
	}
	flags.add(cmd)
	cmd.Flags().StringVarP(&out, "out", "o", "", "write the outputs to a .npy, .npz, .pb or .json file, or else to `PATH`/output_K.pb")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the outputs as JSON")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, path string) (outputs []tensorfile.Named, err error) {
	if f.target == goTarget {
		_, outputs, err = f.runAsGo(cmd, path, 0)
		return outputs, err
	}
	model, ports, err := f.open(path)
	if err != nil {
		return nil, err
	}
	defer model.Close()
	inputs, err := f.inputs.read(cmd, ports)
	if err != nil {
		return nil, err
	}
	progress.Say(cmd.Context(), "running")
	results, err := model.Run(cmd.Context(), public(inputs))
	if err != nil {
		return nil, err
	}
	for _, port := range model.Outputs() {
		outputs = append(outputs, tensorfile.Named{Name: port.Name, Value: (*value.Opaque)(results[port.Name]).Reveal()})
	}
	return outputs, nil
}
