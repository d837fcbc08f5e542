// Package clock measures short times. On Windows, package time moves in steps of half a
// millisecond or more, which is longer than many runs.
//
// It imports only the standard library, since emitted packages carry a copy of its source.
package clock

import "time"

// Now is the time since some moment in the past. It never goes back.
func Now() time.Duration { return read() }
