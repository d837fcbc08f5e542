package inspect

import (
	"bytes"
	"context"
	"encoding/json"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/smelt/smelt/internal/testing/onnxtext"
)

const branching = `g(float[N,32] x, float[32,32] w, bool c) => (y) {
	a = Exp(x)
	b = MatMul(a, w)
	s = Softmax(b)
	r = If<then_branch = t() => (u) { u = Sin(s) }, else_branch = e() => (u) { u = Cos(s) }>(c)
	y = Add(r, a)
}`

func TestPageTimesWhatRuns(t *testing.T) {
	s := open(t, onnxtext.Model(branching))
	s.Sample = onnxtext.Values("float[1,32] {" + strings.Repeat("0, ", 31) + "0}, float[32,32] {" + strings.Repeat("0, ", 1023) + "0}, bool {0}")
	page, err := s.Page(t.Context(), "")
	if err != nil || page.Untimed != "" || page.Sizes != "N = 1" {
		t.Fatalf("got %+v, %v", page, err)
	}
	for _, b := range page.Boxes {
		if ran := b.Kernel != nil && b.Gist != "sin"; (b.MS != nil) != ran {
			t.Errorf("%s %s has the time %v", b.Title, b.Gist, b.MS)
		}
	}
	if len(page.Arena.Tenants) < 3 {
		t.Errorf("the arena is %+v", page.Arena)
	}
	for i, a := range page.Arena.Tenants {
		if a.Bytes != 4*32 || a.Offset+a.Bytes > page.Arena.Bytes {
			t.Errorf("%+v is in an arena of %v bytes", a, page.Arena.Bytes)
		}
		for _, b := range page.Arena.Tenants[:i] {
			if a.First <= b.Last && b.First <= a.Last && a.Offset < b.Offset+b.Bytes && b.Offset < a.Offset+a.Bytes {
				t.Errorf("%+v and %+v overlap", a, b)
			}
		}
	}
}

// visitor uses the page, and leaves what it saw in the document.
const visitor = `<script>
const seen = {}, all = selector => [...document.querySelectorAll(selector)], text = selector => document.querySelector(selector).textContent;
const click = element => element.dispatchEvent(new MouseEvent("click", {bubbles: true}));
seen.overview = text("#details");
click(all(".box.product")[0]);
seen.kernel = text("#details");
click(document.getElementById("show-go"));
seen.code = text("#code");
document.getElementById("search").value = "softMAX";
document.getElementById("search").dispatchEvent(new Event("input"));
seen.search = text("#found") + " " + text(".box.chosen");
click(all("#arena rect")[0]);
seen.arena = text("#details");
seen.markup = all("img").length + " images, " + all("script").length + " scripts";
document.body.replaceChildren(Object.assign(document.createElement("output"), {textContent: JSON.stringify(seen)}));
</script>`

func TestPageInABrowser(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("there is no chromium on the PATH; Debian has a package of that name")
	}
	const awkward = `</script></title><img src=data:,><!-- "&amp;'`
	model := onnxtext.Model(branching)
	model.Graph.Nodes[1].Name = awkward
	model.Graph.Inputs[0].Name, model.Graph.Nodes[0].Inputs[0] = awkward+"x", awkward+"x"
	page, err := open(t, model).Page(t.Context(), awkward)
	if err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	if err := page.Write(&file); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "page.html")
	if err := os.WriteFile(path, append(file.Bytes(), visitor...), 0o666); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	// Chromium's sandbox does not start as root, which containers often are. It resolves no host.
	dom, err := exec.CommandContext(ctx, chromium, "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
		"--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom", "file://"+path).Output()
	output := regexp.MustCompile(`<output>(.*)</output>`).FindSubmatch(dom)
	if err != nil || output == nil {
		t.Fatalf("the page could not be used: %v\n%.2000s", err, dom)
	}
	var seen map[string]string
	if err := json.Unmarshal([]byte(html.UnescapeString(string(output[1]))), &seen); err != nil {
		t.Fatal(err)
	}
	for part, wanted := range map[string][]string{
		"overview": {"made-up inputs", "matmul 32×32", awkward[:20]},
		"kernel":   {"y0 = matmul(x0, x1)", "MatMul" + awkward, "% of a run", "contract float32"},
		"code":     {"(c *call)"},
		"search":   {"1 of 1", "softmax"},
		"arena":    {"y0 = exp(x0)"},
		"markup":   {"0 images, 3 scripts"},
	} {
		for _, want := range wanted {
			if !strings.Contains(seen[part], want) {
				t.Errorf("the %s has no %q: %s", part, want, seen[part])
			}
		}
	}
}
