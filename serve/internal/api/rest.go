package api

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/smelt/smelt/serve/internal/protocol"
)

// jsonLength is the header that says where the JSON of a body ends and its binary tensors begin.
const jsonLength = "Inference-Header-Content-Length"

// smallBody is the limit for the requests that hold no tensors.
const smallBody = 64 << 10

func (a *API) restRoutes() http.Handler {
	mux := http.NewServeMux()
	route := func(method, pattern string, handle func(http.ResponseWriter, *http.Request) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if r.Method != method && (r.Method != http.MethodHead || method != http.MethodGet) {
				w.Header().Set("Allow", method)
				writeError(w, r, protocol.Errorf(http.StatusMethodNotAllowed, "this path takes %s, not %.20q", method, r.Method))
			} else if err := handle(w, r); err != nil {
				writeError(w, r, err)
			}
		})
	}
	get := func(pattern string, call func(query) (object, error)) {
		route(http.MethodGet, pattern, func(w http.ResponseWriter, r *http.Request) error {
			answer, err := call(query{Name: r.PathValue("name"), Version: r.PathValue("version")})
			if answer["ready"] == false {
				writeJSON(w, http.StatusServiceUnavailable, answer)
			} else if err == nil {
				writeJSON(w, http.StatusOK, answer)
			}
			return err
		})
	}
	get("/v2", a.serverMetadata)
	get("/v2/{$}", a.serverMetadata)
	get("/v2/health/live", a.serverLive)
	get("/v2/health/ready", a.serverReady)
	for _, model := range []string{"/v2/models/{name}", "/v2/models/{name}/versions/{version}"} {
		get(model, a.modelMetadata)
		get(model+"/ready", a.modelReady)
		route(http.MethodPost, model+"/infer", restInfer)
	}
	route(http.MethodPost, "/v2/repository/index", restIndex)
	route(http.MethodPost, "/v2/repository/models/", func(http.ResponseWriter, *http.Request) error {
		return protocol.Invalidf("no request loads or unloads a model: the server follows its files")
	})
	mux.Handle("GET /metrics", a.Metrics)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeError(w, r, protocol.Errorf(http.StatusNotFound, "there is no path %.100q; inference is POST /v2/models/NAME/infer", r.URL.Path))
	})
	return mux
}

// A write that fails has nobody left to tell, here and below.
func writeJSON(w http.ResponseWriter, status int, answer any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer)
}

func writeError(w http.ResponseWriter, r *http.Request, err error) {
	told := exchangeOf(r.Context()).fail(err)
	if told.Status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, told.Status, object{"error": told.Message})
}

func restIndex(w http.ResponseWriter, r *http.Request) error {
	e := exchangeOf(r.Context())
	data, err := e.readBody(r, smallBody)
	if err != nil {
		return err
	}
	var q query
	if err := json.Unmarshal(data, &q); err != nil && len(data) > 0 {
		return protocol.Invalidf(`the body must be empty, or like {"ready": true}: %v`, err)
	}
	answer, err := e.repositoryIndex(q)
	if err == nil {
		writeJSON(w, http.StatusOK, answer["models"])
	}
	return err
}

// restInfer ignores Content-Type, which Triton's client leaves out and curl sets to that of a form.
func restInfer(w http.ResponseWriter, r *http.Request) error {
	e, name := exchangeOf(r.Context()), r.PathValue("name")
	if e.isInference = true; len(e.Models.Versions(name)) > 0 {
		e.model = name
	}
	data, err := e.readBody(r, e.MaxBody)
	if err != nil {
		return err
	}
	request, err := parseBody(data, r.Header.Get(jsonLength), e.MaxBody)
	if err != nil {
		return err
	}
	request.Model, request.Version = name, r.PathValue("version")
	response, err := e.infer(r.Context(), request)
	if err != nil {
		return err
	}
	text, binary, err := response.JSON()
	if err != nil {
		return err
	}
	header, length := w.Header(), len(text)
	if header.Set("Content-Type", "application/json"); binary != nil {
		header.Set("Content-Type", "application/octet-stream")
		header.Set(jsonLength, strconv.Itoa(len(text)))
	}
	for _, part := range binary {
		length += len(part)
	}
	header.Set("Content-Length", strconv.Itoa(length))
	for _, part := range append([][]byte{text}, binary...) {
		_, _ = w.Write(part)
	}
	return nil
}

func parseBody(data []byte, declared string, limit int64) (*protocol.Request, error) {
	if declared == "" {
		return protocol.ParseJSON(data, nil, limit)
	}
	switch n, err := strconv.Atoi(declared); {
	case err != nil || n < 0 || n > len(data):
		return nil, protocol.Invalidf("%s is %.20q, but the body has %d bytes", jsonLength, declared, len(data))
	case n == 0:
		return &protocol.Request{Bare: data, Binary: true}, nil
	default:
		return protocol.ParseJSON(data[:n], data[n:], limit)
	}
}

// readBody returns at most limit bytes, which holds for a compressed body both as it is sent and as it is expanded.
func (e *exchange) readBody(r *http.Request, limit int64) ([]byte, error) {
	tooLarge := func() error {
		return protocol.Errorf(http.StatusRequestEntityTooLarge, "the body is past the limit of %d bytes", limit)
	}
	if r.ContentLength > limit {
		return nil, tooLarge()
	}
	var reader io.Reader = http.MaxBytesReader(nil, r.Body, limit)
	var err error
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
	case "gzip":
		reader, err = gzip.NewReader(reader)
		reader = expanded{reader, e}
	case "deflate":
		reader, err = zlib.NewReader(reader)
		reader = expanded{reader, e}
	default:
		return nil, protocol.Errorf(http.StatusUnsupportedMediaType, "the Content-Encoding is %.20q, but must be gzip or deflate", encoding)
	}
	data := bytes.NewBuffer(make([]byte, 0, min(r.ContentLength, smallBody)+bytes.MinRead))
	if err == nil {
		_, err = data.ReadFrom(io.LimitReader(reader, limit+1))
	}
	if _, past := errors.AsType[*http.MaxBytesError](err); past || int64(data.Len()) > limit {
		return nil, tooLarge()
	} else if _, sorted := errors.AsType[*protocol.Error](err); err != nil && !sorted {
		return nil, protocol.Invalidf("the body cannot be read: %v", err)
	}
	return data.Bytes(), err
}

// expanded counts the memory of a compressed body.
type expanded struct {
	io.Reader
	*exchange
}

func (x expanded) Read(p []byte) (int, error) {
	n, err := x.Reader.Read(p)
	if full := x.hold(int64(n)); full != nil {
		return n, full
	}
	return n, err
}
