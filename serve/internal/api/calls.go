package api

import (
	"net/http"
	"runtime/debug"

	"github.com/smelt/smelt/serve/internal/protocol"
	"github.com/smelt/smelt/serve/internal/repository"
)

// An object is the answer to a call other than inference. Its keys are the same in REST's JSON and
// in gRPC's messages.
type object = map[string]any

// A query is what such a call asks about.
type query struct {
	Name, Version string
	Ready         bool
}

func (a *API) serverLive(query) (object, error) { return object{"live": true}, nil }

// serverReady ignores a model that has never loaded. If it did not, one broken file in a folder
// that replicas share would take all their other models out of service.
func (a *API) serverReady(query) (object, error) { return object{"ready": !a.Draining.Load()}, nil }

func (a *API) serverMetadata(query) (object, error) {
	return object{"name": "smelt", "version": version(), "extensions": []string{"binary_tensor_data", "model_repository"}}, nil
}

// version is that of smelt's module, which may be the program's own or one that it requires.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == "github.com/smelt/smelt" && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}

func (a *API) modelReady(q query) (object, error) {
	m, err := a.Models.Acquire(q.Name, q.Version)
	if err == nil {
		m.Release()
	} else if protocol.Sort(err).Status == http.StatusNotFound {
		return nil, err
	}
	return object{"name": q.Name, "ready": err == nil && !a.Draining.Load()}, nil
}

func (a *API) modelMetadata(q query) (object, error) {
	m, err := a.Models.Acquire(q.Name, q.Version)
	if err != nil {
		return nil, err
	}
	defer m.Release()
	versions := []string{}
	for _, e := range a.Models.Versions(q.Name) {
		if e.Model != nil {
			versions = append(versions, e.Version())
		}
	}
	// The protocol has a fixed list of platforms, and clients take this one to mean an ONNX model.
	return object{"name": m.Name, "versions": versions, "platform": "onnx_onnxv1", "inputs": tensors(m.Inputs), "outputs": tensors(m.Outputs)}, nil
}

func tensors(ports []repository.Port) []object {
	tensors := []object{}
	for _, port := range ports {
		tensors = append(tensors, object{"name": port.Name, "datatype": protocol.Datatype(port.Elem), "shape": port.Shape})
	}
	return tensors
}

func (a *API) repositoryIndex(q query) (object, error) {
	models := []object{}
	for _, e := range a.Models.Index() {
		state := "READY"
		if e.Model == nil {
			state = "UNAVAILABLE"
		}
		if e.Model != nil || !q.Ready {
			models = append(models, object{"name": e.Name(), "version": e.Version(), "state": state, "reason": e.Reason()})
		}
	}
	return object{"models": models}, nil
}
