//go:build unix

package main

import (
	"bufio"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A served is a `compile serve` that runs in the repository's root.
type served struct {
	*testing.T
	cmd     *exec.Cmd
	log     *bufio.Scanner
	address string
}

func startServer(t *testing.T, args ...string) *served {
	s := &served{T: t, cmd: exec.Command("compile", append(args, "--listen=127.0.0.1:0")...)}
	s.cmd.Dir = "../.."
	stderr, _ := s.cmd.StderrPipe()
	if err := s.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.cmd.Process.Kill(); s.cmd.Wait() })
	s.log = bufio.NewScanner(stderr)
	s.address = s.await("listening")
	return s
}

// await reads the log up to a message, and returns the address in that line.
func (s *served) await(message string) string {
	for s.log.Scan() {
		var line struct{ Msg, Address string }
		if err := json.Unmarshal(s.log.Bytes(), &line); err != nil {
			s.Fatalf("the log has %s", s.log.Bytes())
		} else if line.Msg == message {
			return line.Address
		}
	}
	s.Fatalf("the log ends without %q", message)
	return ""
}

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join("../..", path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// readmeCall returns the arguments of the README's server, and the path and the body of its curl.
func readmeCall(t *testing.T) (args []string, path, body string) {
	m := regexp.MustCompile(`(?s)compile (serve [^&\n]*).*?curl localhost:8000(\S+) -d '([^']*)'`).FindStringSubmatch(readFile(t, "README.md"))
	if m == nil {
		t.Fatal("the README has no server and curl")
	}
	return strings.Fields(m[1]), m[2], m[3]
}

// expectZero wants the digits model's answer for the README's picture.
func expectZero(t *testing.T, response *http.Response, err error) {
	if err != nil {
		t.Error(err)
		return
	}
	defer response.Body.Close()
	var answer struct{ Outputs []struct{ Data []float32 } }
	text, _ := io.ReadAll(response.Body)
	if json.Unmarshal(text, &answer) != nil || len(answer.Outputs) != 1 || answer.Outputs[0].Data[0] < 0.9 {
		t.Errorf("the answer is %s", text)
	}
}

func TestTheReadmesServerAnswersARequestThatSpansItsEnd(t *testing.T) {
	t.Parallel()
	args, path, body := readmeCall(t)
	s := startServer(t, append(args, "--drain-delay=0")...)
	reader, writer := io.Pipe()
	request, _ := http.NewRequest("POST", "http://"+s.address+path, reader)
	request.Header.Set("Expect", "100-continue") // so the body is read only once the handler has begun
	go func() {
		io.WriteString(writer, body[:1])
		s.cmd.Process.Signal(syscall.SIGTERM)
		for { // until the port is closed
			response, err := http.Get("http://" + s.address)
			if err != nil {
				break
			}
			response.Body.Close()
		}
		io.WriteString(writer, body[1:])
		writer.Close()
	}()
	response, err := (&http.Transport{ExpectContinueTimeout: time.Minute}).RoundTrip(request)
	expectZero(t, response, err)
	if err := s.cmd.Wait(); err != nil {
		t.Error(err)
	}
}

// KServe mounts the folder that storageUri names, and puts the InferenceService's name into the runtime's arguments.
func TestTheContainersCommand(t *testing.T) {
	t.Parallel()
	_, path, body := readmeCall(t)
	mount := t.TempDir()
	if err := os.WriteFile(filepath.Join(mount, "model.onnx"), []byte(readFile(t, "examples/digits/digits.onnx")), 0o444); err != nil {
		t.Fatal(err)
	}
	var args []string
	json.Unmarshal([]byte(regexp.MustCompile(`ENTRYPOINT (.*)`).FindStringSubmatch(readFile(t, "deploy/Dockerfile"))[1]), &args)
	for _, m := range regexp.MustCompile(`(?m)^ {8}- (\S+)`).FindAllStringSubmatch(readFile(t, "deploy/serving-runtime.yaml"), -1) {
		args = append(args, strings.NewReplacer("/mnt/models", mount, "{{.Name}}", "digits").Replace(m[1]))
	}
	s := startServer(t, slices.Delete(args, 0, 1)...)
	s.cmd.Process.Signal(syscall.SIGTERM)
	s.await("draining")
	if response, err := http.Get("http://" + s.address + "/v2/health/ready"); err != nil || response.StatusCode != 503 {
		t.Errorf("while it drains, the probe gets %v, %v", response, err)
	}
	response, err := http.Post("http://"+s.address+path, "", strings.NewReader(body))
	expectZero(t, response, err)
}

func TestTLSAndToken(t *testing.T) {
	t.Parallel()
	lender := httptest.NewUnstartedServer(nil) // of a certificate, and of a client that trusts it
	lender.EnableHTTP2 = true
	lender.StartTLS()
	defer lender.Close()
	key, _ := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	args, path, body := readmeCall(t)
	for flag, data := range map[string][]byte{
		"tls-cert":   pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}),
		"tls-key":    pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		"token-file": []byte("\ufeffsesame\r\n"),
	} {
		file := filepath.Join(t.TempDir(), flag)
		os.WriteFile(file, data, 0o600)
		args = append(args, fmt.Sprintf("--%s=%s", flag, file))
	}
	url := "https://" + startServer(t, args...).address + path
	if response, err := lender.Client().Post(url, "", strings.NewReader(body)); err != nil || response.StatusCode != 401 || response.ProtoMajor != 2 {
		t.Errorf("with no token, the response is %v, %v", response, err)
	}
	request, _ := http.NewRequest("POST", url, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer sesame")
	response, err := lender.Client().Do(request)
	expectZero(t, response, err)
}
