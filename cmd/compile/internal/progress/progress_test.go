package progress

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheLineAppearsLateAndLeavesNoTrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var terminal strings.Builder
		ctx, line := Start(t.Context(), &terminal, "a")
		time.Sleep(900 * time.Millisecond)
		fmt.Fprint(line.Notes(&terminal), "early\n")
		time.Sleep(time.Second)
		fmt.Fprint(line.Notes(&terminal), "note\n")
		Say(ctx, "b")
		time.Sleep(time.Second)
		fmt.Fprint(line.Results(&terminal), "result")
		time.Sleep(5 * time.Second)
		if got, want := terminal.String(), "early\na... 1 s\r        \rnote\nb... 2 s\r        \rresult"; got != want {
			t.Errorf("the terminal got %q, not %q", got, want)
		}
	})
}
