package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/smelt/smelt/serve/internal/batch"
	"github.com/smelt/smelt/serve/internal/protocol"
	"github.com/smelt/smelt/serve/internal/repository"
)

func (e *exchange) infer(ctx context.Context, r *protocol.Request) (*protocol.Response, error) {
	e.id = r.ID
	m, err := e.Models.Acquire(r.Model, r.Version)
	if err != nil {
		return nil, err
	}
	defer m.Release()
	e.model = m.Name
	inputs, err := e.inputs(m, r)
	if err != nil {
		return nil, err
	}
	outputs, err := chooseOutputs(m, r)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, min(cmp.Or(r.Timeout, e.Timeout), e.Timeout))
	defer cancel()
	results, err := m.Run(ctx, inputs)
	if errors.Is(err, batch.ErrFull) {
		return nil, protocol.Errorf(http.StatusTooManyRequests, "the model %q has no room in its queue; try again", m.Name)
	} else if err != nil {
		return nil, err
	}
	for i, t := range outputs {
		outputs[i].Value = results[t.Name]
	}
	return &protocol.Response{Model: m.Name, Version: m.Version, ID: r.ID, Outputs: outputs}, nil
}

func (e *exchange) inputs(m *repository.Model, r *protocol.Request) (batch.Values, error) {
	if r.Bare != nil {
		if len(m.Inputs) != 1 {
			return nil, protocol.Invalidf("a request with no JSON needs a model with one input, but %q has %d", m.Name, len(m.Inputs))
		}
		t, err := protocol.Bare(m.Inputs[0].Name, m.Inputs[0].Elem, m.Inputs[0].Shape, r.Bare)
		return batch.Values{t.Name: t.Value}, err
	}
	inputs, size := make(batch.Values, len(r.Inputs)), 0
	for _, t := range r.Inputs {
		if inputs[t.Name] != nil {
			return nil, protocol.Invalidf("input %q is given twice", t.Name)
		}
		inputs[t.Name], size = t.Value, size+t.Size()
	}
	return inputs, e.hold(int64(size))
}

func chooseOutputs(m *repository.Model, r *protocol.Request) (chosen []protocol.Tensor, err error) {
	names := make([]string, len(m.Outputs))
	for i, port := range m.Outputs {
		if names[i] = port.Name; r.Outputs == nil {
			chosen = append(chosen, protocol.Tensor{Name: port.Name, Binary: r.Binary})
		}
	}
	for _, o := range r.Outputs {
		if !slices.Contains(names, o.Name) {
			return nil, protocol.Invalidf("the model has no output %q that it can send; it gives %q", o.Name, names)
		} else if slices.ContainsFunc(chosen, func(t protocol.Tensor) bool { return t.Name == o.Name }) {
			return nil, protocol.Invalidf("output %q is asked for twice", o.Name)
		}
		chosen = append(chosen, protocol.Tensor{Name: o.Name, Binary: o.Binary})
	}
	return chosen, nil
}
