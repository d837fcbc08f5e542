package picture

import (
	"bytes"
	"encoding/binary"
	"strconv"

	"github.com/smelt/smelt/internal/support/library"
	"github.com/smelt/smelt/internal/support/value"
)

// decodeAnymap reads PBM, PGM and PPM: P1 to P3 spell their samples out, and P4 to P6 hold bytes.
func decodeAnymap(env *library.Env, file []byte) (*value.Value, error) {
	kind, spelled, rest := (file[1]-'1')%3, file[1] <= '3', file[2:]
	var err error
	number := func(mostDigits int) int {
		const blanks = " \t\r\n\v\f"
		for rest = bytes.TrimLeft(rest, blanks); bytes.HasPrefix(rest, []byte("#")); rest = bytes.TrimLeft(rest, blanks) {
			_, rest, _ = bytes.Cut(rest, []byte("\n"))
		}
		digits := rest[:min(mostDigits, len(rest))]
		digits = digits[:len(digits)-len(bytes.TrimLeft(digits, "0123456789"))]
		n, failure := strconv.Atoi(string(digits))
		if rest = rest[len(digits):]; failure != nil {
			err = errCorrupt
		}
		return n
	}
	const long = 9 // digits that fit any int
	width, height, white := number(long), number(long), 1
	if kind > 0 {
		white = number(long)
	}
	if err := reserve(env, width, height); err != nil {
		return nil, err
	}
	channels, size := []int{1, 1, 3}[kind], 1+min(white/256, 1)
	pitch := width * channels * size
	if kind == 0 && !spelled {
		pitch = (width + 7) / 8
	} else if spelled {
		pitch = width * channels
	}
	if white == 0 || white > 65535 || len(rest) <= pitch*height {
		return nil, errCorrupt
	}
	level := func(y, i int) uint8 {
		var n int
		switch {
		case spelled && kind == 0:
			n = 1 - number(1)
		case spelled:
			n = number(long)
		case kind == 0:
			n = 1 - int(rest[1+y*pitch+i/8]>>(7-i%8)&1)
		case size == 1:
			n = int(rest[1+y*pitch+i])
		default:
			n = int(binary.BigEndian.Uint16(rest[1+y*pitch+2*i:]))
		}
		return uint8((min(n, white)*255 + white/2) / white)
	}
	pixels := paint(width, height, func(x, y int) [3]uint8 {
		if channels == 1 {
			grey := level(y, x)
			return [3]uint8{grey, grey, grey}
		}
		return [3]uint8{level(y, 3*x), level(y, 3*x+1), level(y, 3*x+2)}
	})
	return pixels, err
}
