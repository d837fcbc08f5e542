package picture

import (
	"bytes"
	"encoding/binary"
	"strconv"

	"github.com/smelt/smelt/internal/support/value"
)

// part returns so many bytes of file from an offset, or nil if it has fewer.
func part(file []byte, offset, size int64) []byte {
	if offset < 0 || size < 0 || offset+size > int64(len(file)) {
		return nil
	}
	return file[offset : offset+size]
}

// sample returns entry i of a row of numbers of at most 8 bits, the first in the highest bits.
func sample(row []byte, i, bits int) int {
	return int(row[i*bits/8]) >> (8 - bits - i*bits%8) & (1<<bits - 1)
}

func grey(level uint8) [3]uint8 { return [3]uint8{level, level, level} }

func decodeBMP(file []byte) (*value.Value, error) {
	if len(file) < 54 {
		return nil, errCorrupt
	}
	field := func(at int) int64 { return int64(int32(binary.LittleEndian.Uint32(file[at:]))) }
	header, width, height, bits := field(14), field(18), max(field(22), -field(22)), int(file[28])
	if header < 40 || field(30) != 0 || bits != 1 && bits != 4 && bits != 8 && bits != 24 && bits != 32 {
		return nil, unsupported("a BMP file that is compressed, has bit masks or is older than Windows 3")
	}
	if err := checkSize(width, height); err != nil {
		return nil, err
	}
	pitch := (width*int64(bits) + 31) / 32 * 4
	rows := part(file, field(10), pitch*height)
	if rows == nil {
		return nil, errCorrupt
	}
	var palette [256 * 4]byte
	copy(palette[:], part(file, 14+header, field(10)-14-header))
	return paint(int(width), int(height), func(x, y int) [3]uint8 {
		if field(22) > 0 { // the bottom row comes first
			y = int(height) - 1 - y
		}
		row := rows[y*int(pitch):]
		bgr := row[x*bits/8:]
		if bits <= 8 {
			bgr = palette[4*sample(row, x, bits):]
		}
		return [3]uint8{bgr[2], bgr[1], bgr[0]}
	}), nil
}

// The tags of TIFF 6.0 that matter here.
const (
	tagWidth, tagHeight, tagBits, tagCompression, tagPhotometric = 256, 257, 258, 259, 262
	tagStripOffsets, tagSamples, tagStripBytes, tagPlanar        = 273, 277, 279, 284
)

func decodeTIFF(file []byte) (*value.Value, error) {
	var order binary.ByteOrder = binary.LittleEndian
	if file[0] == 'M' {
		order = binary.BigEndian
	}
	number := func(at, size int64) int64 {
		switch b := part(file, at, size); len(b) {
		case 2:
			return int64(order.Uint16(b))
		case 4:
			return int64(order.Uint32(b))
		}
		return -1
	}
	fields, directory := map[int64]int64{}, number(4, 4)
	for i := range number(directory, 2) {
		fields[number(directory+2+12*i, 2)] = directory + 2 + 12*i
	}
	// tag returns entry i of a field. One of up to four bytes lies in the directory itself.
	tag := func(name, i, otherwise int64) int64 {
		at, ok := fields[name]
		if !ok || i >= number(at+4, 4) {
			return otherwise
		}
		size, first := 2*(number(at+2, 2)-2), at+8 // types 3 and 4 have two and four bytes
		if size*number(at+4, 4) > 4 {
			first = number(first, 4)
		}
		return number(first+i*size, size)
	}
	width, height, samples, photometric := tag(tagWidth, 0, 0), tag(tagHeight, 0, 0), tag(tagSamples, 0, 1), tag(tagPhotometric, 0, 1)
	if err := checkSize(width, height); err != nil {
		return nil, err
	}
	plain := tag(tagCompression, 0, 1) == 1 && tag(tagBits, 0, 1) == 8 && tag(tagPlanar, 0, 1) == 1 && tag(tagStripOffsets, 0, 0) > 0
	if !plain || !(photometric == 1 && samples >= 1 || photometric == 2 && samples >= 3) {
		return nil, unsupported("a TIFF file other than uncompressed strips of 8-bit grey or RGB")
	}
	var pixels []byte
	for i := int64(0); int64(len(pixels)) < width*height*samples; i++ {
		strip := part(file, tag(tagStripOffsets, i, -1), tag(tagStripBytes, i, -1))
		if pixels = append(pixels, strip...); len(strip) == 0 || len(pixels) > len(file) {
			return nil, errCorrupt
		}
	}
	return paint(int(width), int(height), func(x, y int) [3]uint8 {
		pixel := pixels[(y*int(width)+x)*int(samples):]
		if photometric == 1 {
			return grey(pixel[0])
		}
		return [3]uint8(pixel)
	}), nil
}

// decodeAnymap reads PBM, PGM and PPM: P1 to P3 spell their samples out, and P4 to P6 hold bytes.
func decodeAnymap(file []byte) (*value.Value, error) {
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
	if err := checkSize(int64(width), int64(height)); err != nil {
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
			n = 1 - sample(rest[1+y*pitch:], i, 1)
		case size == 1:
			n = int(rest[1+y*pitch+i])
		default:
			n = int(binary.BigEndian.Uint16(rest[1+y*pitch+2*i:]))
		}
		return uint8((min(n, white)*255 + white/2) / white)
	}
	pixels := paint(width, height, func(x, y int) [3]uint8 {
		if channels == 1 {
			return grey(level(y, x))
		}
		return [3]uint8{level(y, 3*x), level(y, 3*x+1), level(y, 3*x+2)}
	})
	return pixels, err
}
