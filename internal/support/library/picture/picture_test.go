package picture

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/color"
	"image/png"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/support/library"
	"github.com/smelt/smelt/internal/support/value"
)

func decode(file string) (*value.Value, error) {
	results, err := DecodeImage(new(library.Env), []*value.Value{value.Of([]byte(file), len(file))})
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

func bmpFile(height, bits int32, palette, rows string) string {
	header, _ := binary.Append([]byte("BM"), binary.LittleEndian, [13]int32{2: int32(54 + len(palette)), 40, 1, height, bits<<16 | 1})
	return string(header) + palette + rows
}

// tiffFile is big-endian, and has one grey pixel in each of two strips.
func tiffFile(compression uint16) string {
	const tagWidth, tagHeight, tagBits, tagCompression, tagPhotometric, tagStripOffsets, tagStripRows, tagStripBytes = 256, 257, 258, 259, 262, 273, 278, 279
	directory, _ := binary.Append([]byte("MM\x00*\x00\x00\x00\x0a\x00\xff\x00\x08"), binary.BigEndian, [][6]uint16{
		{tagWidth, 3, 0, 1, 1}, {tagHeight, 3, 0, 1, 2}, {tagBits, 3, 0, 1, 8}, {tagCompression, 3, 0, 1, compression},
		{tagPhotometric, 3, 0, 1, 1}, {tagStripOffsets, 3, 0, 2, 9, 8}, {tagStripRows, 3, 0, 1, 1}, {tagStripBytes, 3, 0, 2, 1, 1},
	})
	return string(directory)
}

// whiteOverBlack has the same image, one pixel wide, in many forms.
func whiteOverBlack() []string {
	clearWhite, file := image.NewNRGBA(image.Rect(0, 0, 1, 2)), new(bytes.Buffer)
	clearWhite.SetNRGBA(0, 0, color.NRGBA{R: 255, G: 255, B: 255})
	png.Encode(file, clearWhite)
	return []string{
		file.String(), tiffFile(1),
		bmpFile(2, 24, "", "\x00\x00\x00.\xff\xff\xff."), bmpFile(-2, 1, "\x00\x00\x00.\xff\xff\xff.", "\x80...\x00..."),
		"P1 1 2 01", "P2 # a comment\n1 2 15\n15 0", "P3 1 2 9 9 9 9 0 0 0",
		"P4 1 2\n\x00\x80", "P5 1 2 1000\n\x03\xe8\x00\x00", "P6 1 2 255\n\xff\xff\xff\x00\x00\x00",
	}
}

func TestFormats(t *testing.T) {
	for _, file := range whiteOverBlack() {
		got, err := decode(file)
		if err != nil || !slices.Equal(got.Shape, []int{2, 1, 3}) || string(got.Data) != "\xff\xff\xff\x00\x00\x00" {
			t.Errorf("%q gave %v and the error %v", file, got, err)
		}
	}
}

func TestDamagedFiles(t *testing.T) {
	for _, file := range whiteOverBlack() {
		if got, err := decode(file[:len(file)/2]); err == nil && got.Len() != 0 {
			t.Errorf("half of %q gave %v", file, got)
		}
		for i := range len(file) {
			for _, damaged := range []string{file[:i], file[:i] + "\x00" + file[i+1:], file[:i] + "\xff" + file[i+1:]} {
				if got, err := decode(damaged); err == nil && len(got.Data) != got.Len() {
					t.Errorf("%q gave %v", damaged, got)
				}
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for file, message := range map[string]string{
		tiffFile(7): "compression value 7", "P5 99999 99999 255\n": "over the limit",
	} {
		if _, err := decode(file); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%q gave the error %v, want %q", file, err, message)
		}
	}
}

func TestWebPIsDecodedButNotRegistered(t *testing.T) {
	// One pixel, in the lossless form, whose five prefix codes have a single symbol each.
	const file = "RIFF\x1a\x00\x00\x00WEBPVP8L\x0d\x00\x00\x00\x2f\x00\x00\x00\x10\x07\x10\x11\x11\x88\x88\xfe\x07\x00"
	if got, err := decode(file); err != nil || !slices.Equal(got.Shape, []int{1, 1, 3}) {
		t.Errorf("got %v and the error %v", got, err)
	}
	if _, _, err := image.Decode(strings.NewReader(file)); err != image.ErrFormat {
		t.Errorf("package image gave the error %v", err)
	}
}
