package serve_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/testing/onnxtext"
	"github.com/smelt/smelt/serve"
)

const (
	double = `g(float[N,2] x) => (y, negative) { y = Add(x, x)  negative = Neg(x) }`
	lookUp = `g(int64[N] x) => (y) <string[2] words = {"no", "sí"}> { y = Gather(words, x) }`
	zipped = `g(float[N,2] x) => (y) { y = ai.onnx.ml.ZipMap<classlabels_strings = ["b", "a"]>(x) }`
	// endless counts to its input, which may take centuries.
	endless = `g(int64[1] x) => (y) <float zero = {0}, bool go = {true}> { n = Squeeze(x)
		y = Loop<body = b(int64 i, bool c, float sum) => (c, next) { f = Cast<to = 1>(i)  next = Add(sum, f) }>(n, go, zero) }`
)

// A server serves some models over HTTP/1.1 and HTTP/2 on loopback.
type server struct {
	*testing.T
	*httptest.Server
	handler *serve.Handler
	folder  string
	log     lockedBuffer
}

type lockedBuffer struct {
	sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func start(t *testing.T, c serve.Config, models map[string]string) *server {
	s := &server{T: t, folder: t.TempDir()}
	for name, text := range models {
		s.write(name, onnxtext.Model(text).Encode())
	}
	c.Paths, c.Logger = []string{s.folder}, slog.New(slog.NewJSONHandler(&s.log, nil))
	var err error
	s.handler, err = serve.New(t.Context(), c)
	s.must(err)
	s.Server = httptest.NewUnstartedServer(s.handler)
	s.Config.Protocols = new(http.Protocols)
	s.Config.Protocols.SetHTTP1(true)
	s.Config.Protocols.SetUnencryptedHTTP2(true)
	s.Start()
	t.Cleanup(func() { s.Close(); s.handler.Close() })
	return s
}

func (s *server) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *server) write(name string, model []byte) {
	s.must(os.MkdirAll(filepath.Join(s.folder, name), 0o777))
	s.must(os.WriteFile(filepath.Join(s.folder, name, "model.onnx"), model, 0o666))
}

// call sends "METHOD PATH", with headers as names and values in turn, and returns "STATUS BODY".
func (s *server) call(ctx context.Context, target, body string, headers ...string) string {
	method, path, _ := strings.Cut(target, " ")
	request, _ := http.NewRequestWithContext(ctx, method, s.URL+path, strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := s.Client().Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s", response.StatusCode, text)
}

// expect wants a status, and after a space a part of the body.
func (s *server) expect(want, target, body string, headers ...string) {
	s.Helper()
	status, part, _ := strings.Cut(want, " ")
	if got := s.call(s.Context(), target, body, headers...); !strings.HasPrefix(got, status) || !strings.Contains(got, part) {
		s.Errorf("%s %.200q gives\n%.500s, not\n%s", target, body, got, want)
	}
}

// await waits for a response that has a given part.
func (s *server) await(part, target, body string) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(s.call(s.Context(), target, body), part); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("%s never gives %s", target, part)
		}
	}
}

func (s *server) awaitMetric(line string) { s.Helper(); s.await(line+"\n", "GET /metrics", "") }

func input(datatype, shape, data string) string {
	return fmt.Sprintf(`{"inputs":[{"name":"x","datatype":%q,"shape":%s,"data":%s}]}`, datatype, shape, data)
}

// with adds fields to a request.
func with(fields, request string) string { return "{" + fields + "," + request[1:] }

func compressed(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	w.Write([]byte(text))
	w.Close()
	return b.String()
}

var pair = input("FP32", "[1,2]", "[1,2]")

func TestREST(t *testing.T) {
	s := start(t, serve.Config{MaxBody: 4096}, map[string]string{
		"double/3": double, "words": lookUp, "zipped": zipped, "broken": `g(float[1] x) => (y) { y = Unheard(x) }`,
	})
	const infer, length = "POST /v2/models/double/infer", "Inference-Header-Content-Length"
	s.expect(`200 {"live":true}`, "GET /v2/health/live", "")
	s.expect(`200 {"ready":true}`, "GET /v2/health/ready", "")
	s.expect(`200 {"extensions":["binary_tensor_data","model_repository"],"name":"smelt"`, "GET /v2", "")
	s.expect(`200 {"name":"double","ready":true}`, "GET /v2/models/double/versions/3/ready", "")
	s.expect(`503 "ready":false`, "GET /v2/models/broken/ready", "")
	s.expect(`200 {"inputs":[{"datatype":"INT64","name":"x","shape":[-1]}],"name":"words","outputs":[{"datatype":"BYTES","name":"y","shape":[-1]}],"platform":"onnx_onnxv1","versions":["1"]}`, "GET /v2/models/words", "")
	s.expect(`200 "state":"UNAVAILABLE"`, "POST /v2/repository/index", "")
	s.expect(`200 [{"name":"double","reason":"","state":"READY","version":"3"},`, "POST /v2/repository/index", `{"ready":true}`)

	s.expect(`200 {"model_name":"double","model_version":"3","id":"7","outputs":[{"name":"y","datatype":"FP32","shape":[1,2],"data":[2,4]},{"name":"negative",`, infer, with(`"id":"7"`, pair))
	s.expect(`200 "outputs":[{"name":"negative","datatype":"FP32","shape":[1,2],"data":[-1,-2]}]`, infer, with(`"outputs":[{"name":"negative"}]`, pair))
	s.expect(`200 "data":[2,4]`, infer, compressed(pair), "Content-Encoding", "gzip")
	s.expect(`200 "shape":[2],"data":["sí","no"]`, "POST /v2/models/words/infer", input("INT64", "[2]", "[1,0]"))
	s.expect(`200 "datatype":"FP32","shape":[2,2],"data":[1,2,3,4]`, "POST /v2/models/zipped/infer", input("FP32", "[2,2]", "[1,2,3,4]"))
	const ones, twos = "\x00\x00\x80\x3f\x00\x00\x80\x3f", "\x00\x00\x00\x40\x00\x00\x00\x40"
	header := `{"inputs":[{"name":"x","datatype":"FP32","shape":[1,2],"parameters":{"binary_data_size":8}}],"outputs":[{"name":"y","parameters":{"binary_data":true}}]}`
	s.expect(`200 {"binary_data_size":8}}]}`+"\n"+twos, infer, header+ones, length, fmt.Sprint(len(header)))
	s.expect("200 \n"+twos, infer, ones, length, "0")

	s.expect(`400 input \"x\" has shape [1 3]`, infer, input("FP32", "[1,3]", "[1,2,3]"))
	s.expect(`400 input \"x\" is missing`, infer, `{"inputs":[]}`)
	s.expect(`400 is given twice`, infer, with(pair[1:len(pair)-1], pair))
	s.expect(`400 no output \"z\"`, infer, with(`"outputs":[{"name":"z"}]`, pair))
	s.expect(`400 out of range`, "POST /v2/models/words/infer", input("INT64", "[1]", "[2]"))
	s.expect(`400 the JSON ends at byte 0`, infer, "")
	s.expect(`400 but the body has 2 bytes`, infer, "{}", length, "3")
	s.expect(`400 cannot be read`, infer, pair, "Content-Encoding", "deflate")
	s.expect(`400 follows its files`, "POST /v2/repository/models/double/load", "")
	s.expect(`404 no version \"1\"`, "POST /v2/models/double/versions/1/infer", pair)
	s.expect(`404 there is no model \"../double\"`, "POST /v2/models/..%2Fdouble/infer", pair)
	s.expect(`404 {"error":"there is no path`, "GET /", "")
	s.expect(`405 takes POST`, "GET /v2/models/double/infer", "")
	s.expect(`413 limit of 4096 bytes`, infer, pair+strings.Repeat(" ", 4096))
	s.expect(`413 limit of 4096 bytes`, infer, compressed(pair+strings.Repeat(" ", 1<<20)), "Content-Encoding", "gzip")
	s.expect(`503 Unheard`, "POST /v2/models/broken/infer", pair)

	s.awaitMetric(`smelt_requests_total{model="double",protocol="rest",status="200"} 5`)
	s.awaitMetric(`smelt_requests_total{model="",protocol="rest",status="404"} 1`)
	s.awaitMetric(`smelt_model_loads_total{model="broken",result="failed"} 1`)
	s.awaitMetric(`smelt_request_memory_bytes 0`)
	s.expect(`200 smelt_model_memory_bytes{model="double"} `, "GET /metrics", "")

	s.handler.Drain()
	s.expect(`503 {"ready":false}`, "GET /v2/health/ready", "")
	s.expect(`200 [2,4]`, infer, pair)
	s.handler.Close()
	s.expect(`503 has shut down`, infer, pair)
}

func TestAClientsTextStaysTextInTheLog(t *testing.T) {
	s := start(t, serve.Config{}, map[string]string{"m": double})
	const id = "\"}\n{\"level\":\"ERROR\"\x1b[2J"
	quoted, _ := json.Marshal(id)
	s.expect("404", "POST /v2/models/a%0Ab/infer", with(`"id":`+string(quoted), pair))
	s.Close()
	lines := strings.Split(strings.TrimSpace(s.log.text.String()), "\n")
	var last struct{ Level, ID string }
	if err := json.Unmarshal([]byte(lines[len(lines)-1]), &last); err != nil || last.Level != "WARN" || last.ID != id {
		t.Errorf("the log is %q, %v", lines, err)
	}
}

func TestToken(t *testing.T) {
	s := start(t, serve.Config{Token: "sesame"}, map[string]string{"m": double})
	for _, target := range []string{"POST /v2/models/m/infer", "GET /v2/models/m", "GET /metrics", "POST /v2/repository/index"} {
		s.expect("401 Bearer TOKEN", target, pair)
		s.expect("401", target, pair, "Authorization", "Bearer sesam")
		s.expect("401", target, pair, "Authorization", "Basic sesame")
		s.expect("200", target, pair, "Authorization", "bearer sesame")
	}
	s.expect("200", "GET /v2/health/ready", "")
	s.expectGRPC("ServerLive", `{}`, `{"live":true}`)
	s.expectGRPC("ModelMetadata", `{"name":"m"}`, "unauthenticated")
}

func TestQueuesAreBoundedAndRunsStop(t *testing.T) {
	s := start(t, serve.Config{MaxQueue: 1, Options: []smelt.Option{smelt.Threads(1)}}, map[string]string{"m": endless})
	const infer = "POST /v2/models/m/infer"
	forever, brief := input("INT64", "[1]", "[4000000000000000000]"), input("INT64", "[1]", "[4]")
	s.expect("504 deadline", infer, with(`"parameters":{"timeout":1000}`, forever))

	ctx, leave := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	clients.Go(func() { s.call(ctx, infer, forever) })
	s.awaitMetric(`smelt_batch_size_count{model="m"} 2`)
	clients.Go(func() { s.expect(`200 "data":[6]`, infer, brief) })
	s.awaitMetric(`smelt_queued_requests{model="m"} 1`)
	s.expect("429 no room in its queue", infer, brief)
	leave()
	clients.Wait()
	s.awaitMetric(`smelt_requests_total{model="m",protocol="rest",status="499"} 1`)
}

func TestSlowClientsTimeOut(t *testing.T) {
	s := start(t, serve.Config{Timeout: 300 * time.Millisecond}, map[string]string{"m": double})
	connection, err := net.Dial("tcp", s.Listener.Addr().String())
	s.must(err)
	defer connection.Close()
	fmt.Fprint(connection, "POST /v2/models/m/infer HTTP/1.1\r\nHost: a\r\nContent-Length: 1000\r\n\r\n{")
	s.must(connection.SetDeadline(time.Now().Add(time.Minute)))
	// On a busy machine the time to answer may have passed as well.
	if line, err := bufio.NewReader(connection).ReadString('\n'); !strings.Contains(line, "408") && err != io.EOF {
		t.Errorf("the response is %q, %v", line, err)
	}
	s.awaitMetric(`smelt_requests_total{model="m",protocol="rest",status="408"} 1`)
}

func TestBodiesShareABudget(t *testing.T) {
	s := start(t, serve.Config{MaxBody: 1000}, map[string]string{"m": double})
	var connections []net.Conn
	for range 17 {
		connection, err := net.Dial("tcp", s.Listener.Addr().String())
		s.must(err)
		fmt.Fprintf(connection, "POST /v2/models/m/infer HTTP/1.1\r\nHost: a\r\nContent-Length: 1000\r\n\r\n%940s", "")
		connections = append(connections, connection)
	}
	s.awaitMetric("smelt_request_memory_bytes 15980")
	s.expect("429 no memory", "POST /v2/models/m/infer", pair)
	for _, connection := range connections {
		connection.Close()
	}
	s.await("[2,4]", "POST /v2/models/m/infer", pair)
}

func TestNoRequestFailsOrIsMixedUpWhileAModelIsReplaced(t *testing.T) {
	times := func(n int) string {
		return fmt.Sprintf(`g(int64[N] x) => (y) <int64 n = {%d}> { y = Mul(x, n) }`, n)
	}
	s := start(t, serve.Config{Poll: 5 * time.Millisecond}, map[string]string{"m": times(1)})
	const infer = "POST /v2/models/m/infer"
	var clients sync.WaitGroup
	var done atomic.Bool
	for client := 1; client <= 8; client++ {
		clients.Go(func() {
			for !done.Load() {
				got := s.call(t.Context(), infer, input("INT64", "[1]", fmt.Sprintf("[%d]", client)))
				if !strings.Contains(got, fmt.Sprintf(`"data":[%d]`, client)) && !strings.Contains(got, fmt.Sprintf(`"data":[%d000]`, client)) {
					t.Errorf("client %d gets %s", client, got)
					return
				}
			}
		})
	}
	s.write("m", []byte("broken"))
	s.await(`result="failed"`, "GET /metrics", "")
	s.write("m", onnxtext.Model(times(1000)).Encode())
	s.await("[9000]", infer, input("INT64", "[1]", "[9]"))
	done.Store(true)
	clients.Wait()
}

// The op's place in the graph keeps it from being proven, and lets the test hold a run while others queue.
func TestOnlyAModelThatIsForcedIsBatchedWithoutAProof(t *testing.T) {
	const text = `g(float[N,2] x) => (y) { t = my.Gate(x)  s = ReduceMax(t)  y = Mul(t, s) }`
	for _, c := range []struct {
		force []string
		want  string
	}{{nil, "[2,4]"}, {[]string{"m"}, "[9,18]"}} {
		var gate sync.RWMutex
		op := smelt.CustomOp(smelt.Op{Domain: "my", Name: "Gate", Func: func(args []*smelt.Value) ([]*smelt.Value, error) {
			gate.RLock()
			defer gate.RUnlock()
			return args, nil
		}})
		s := start(t, serve.Config{ForceBatch: c.force, Options: []smelt.Option{op, smelt.Threads(1)}}, map[string]string{"m": text})
		const infer = "POST /v2/models/m/infer"
		var clients sync.WaitGroup
		gate.Lock()
		clients.Go(func() { s.expect("200 [2,4]", infer, pair) })
		s.awaitMetric(`smelt_batch_size_count{model="m"} 1`)
		clients.Go(func() { s.expect("200 "+c.want, infer, pair) })
		clients.Go(func() { s.expect("200 [0,81]", infer, input("FP32", "[1,2]", "[0,9]")) })
		s.awaitMetric(`smelt_queued_requests{model="m"} 2`)
		gate.Unlock()
		clients.Wait()
	}
}
