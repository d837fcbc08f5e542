package serve_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"connectrpc.com/grpcreflect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/smelt/smelt/serve"
	"github.com/smelt/smelt/serve/internal/protocol"
)

func (s *server) http2() *http.Client {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	s.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

// expectGRPC sends a message, given as JSON, and wants a part of the response's JSON or of the error, spaces aside.
func (s *server) expectGRPC(name protoreflect.Name, message, want string, options ...connect.ClientOption) {
	s.Helper()
	method := protocol.Service().Methods().ByName(name)
	options = append(options, connect.WithGRPC(), connect.WithResponseInitializer(func(_ connect.Spec, response any) error {
		*response.(*dynamicpb.Message) = *dynamicpb.NewMessage(method.Output())
		return nil
	}))
	client := connect.NewClient[dynamicpb.Message, dynamicpb.Message](s.http2(), fmt.Sprint(s.URL, "/", protocol.Service().FullName(), "/", name), options...)
	request := dynamicpb.NewMessage(method.Input())
	s.must(protojson.Unmarshal([]byte(message), request))
	response, err := client.CallUnary(s.Context(), connect.NewRequest(request))
	got := fmt.Sprint(err)
	if err == nil {
		got = protojson.Format(response.Msg)
	}
	if bare := strings.NewReplacer(" ", "", "\n", "").Replace; !strings.Contains(bare(got), bare(want)) {
		s.Errorf("%s %.200s gives\n%s, not\n%s", name, message, got, want)
	}
}

func TestGRPC(t *testing.T) {
	s := start(t, serve.Config{MaxBody: 4096}, map[string]string{"m": double})
	s.expectGRPC("ServerReady", `{}`, `{"ready": true}`)
	s.expectGRPC("ServerMetadata", `{}`, `"name": "smelt"`)
	s.expectGRPC("ModelReady", `{"name": "m", "version": "1"}`, `{"ready": true}`)
	s.expectGRPC("ModelReady", `{"name": "other"}`, `{}`)
	s.expectGRPC("ModelMetadata", `{"name": "m"}`, `"inputs": [{"name": "x", "datatype": "FP32", "shape": ["-1", "2"]}]`)
	s.expectGRPC("ModelMetadata", `{"name": "other"}`, `not_found: there is no model "other"`)
	s.expectGRPC("RepositoryIndex", `{"ready": true}`, `{"models": [{"name": "m", "version": "1", "state": "READY"}]}`)

	const request = `{"model_name": "m", "id": "7", "outputs": [{"name": "y"}], "inputs": [{"name": "x", "datatype": "FP32", "shape": %s}]%s}`
	const twos = `"id": "7", "outputs": [{"name": "y", "datatype": "FP32", "shape": ["1", "2"]}], "rawOutputContents": ["AAAAQAAAAEA="]`
	s.expectGRPC("ModelInfer", fmt.Sprintf(request, `[1, 2], "contents": {"fp32_contents": [1, 1]}`, ""), twos)
	s.expectGRPC("ModelInfer", fmt.Sprintf(request, `[1, 2]`, `, "raw_input_contents": ["AACAPwAAgD8="]`), twos, connect.WithSendGzip())
	s.expectGRPC("ModelInfer", fmt.Sprintf(request, `[0]`, ""), `invalid_argument: input "x" has shape [0]`)
	s.expectGRPC("ModelInfer", `{}`, "not_found")
	s.expectGRPC("ModelInfer", `{"id": "`+strings.Repeat("a", 5000)+`"}`, "resource_exhausted")
	s.awaitMetric(`smelt_requests_total{model="m",protocol="grpc",status="200"} 2`)

	stream := grpcreflect.NewClient(s.http2(), s.URL, connect.WithGRPC()).NewStream(t.Context())
	defer stream.Close()
	services, err := stream.ListServices()
	s.must(err)
	if files, err := stream.FileContainingSymbol(services[0]); err != nil || files[0].GetName() != "inference.proto" {
		t.Errorf("reflection gives %v, %v", files, err)
	}
}
