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

func bmp(height, bits int32, palette, rows string) string {
	header, _ := binary.Append([]byte("BM"), binary.LittleEndian, [13]int32{2: int32(54 + len(palette)), 40, 1, height, bits<<16 | 1})
	return string(header) + palette + rows
}

// tiff is big-endian, and has one grey pixel in each of two strips.
func tiff(compression uint16) string {
	directory, _ := binary.Append([]byte("MM\x00*\x00\x00\x00\x0a\x00\xff\x00\x06"), binary.BigEndian, [][6]uint16{
		{tagWidth, 3, 0, 1, 1}, {tagHeight, 3, 0, 1, 2}, {tagBits, 3, 0, 1, 8}, {tagCompression, 3, 0, 1, compression},
		{tagStripOffsets, 3, 0, 2, 9, 8}, {tagStripBytes, 3, 0, 2, 1, 1},
	})
	return string(directory)
}

// whiteOverBlack has the same image, one pixel wide, in many forms.
func whiteOverBlack() []string {
	clearWhite, file := image.NewNRGBA(image.Rect(0, 0, 1, 2)), new(bytes.Buffer)
	clearWhite.SetNRGBA(0, 0, color.NRGBA{R: 255, G: 255, B: 255})
	png.Encode(file, clearWhite)
	return []string{
		file.String(), tiff(1),
		bmp(2, 24, "", "\x00\x00\x00.\xff\xff\xff."), bmp(-2, 1, "\x00\x00\x00.\xff\xff\xff.", "\x80...\x00..."),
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
		"RIFF....WEBPVP8L": "cannot decode WebP unless", tiff(5): "uncompressed strips", "P5 99999 99999 255\n": "over the limit",
	} {
		if _, err := decode(file); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%q gave the error %v, want %q", file, err, message)
		}
	}
}
