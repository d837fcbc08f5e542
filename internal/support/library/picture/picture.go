// Package picture is the part of the library that decodes image files: PNG, JPEG, WebP, BMP, TIFF
// and the portable anymaps. It stands apart so that only an emitted package that decodes images
// links the codecs.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"io"
	"strings"

	"github.com/smelt/smelt/internal/support/dtype"
	"github.com/smelt/smelt/internal/support/fault"
	"github.com/smelt/smelt/internal/support/library"
	"github.com/smelt/smelt/internal/support/value"
	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
)

// Lookup returns the function of this package that has the given name.
func Lookup(name string) (library.Func, bool) { return DecodeImage, name == "DecodeImage" }

// maxPixels is 16384 by 8192. A small file can claim any size.
const maxPixels = 1 << 27

var errCorrupt = errors.New("the image is corrupt")

func unsupported(kind string) error {
	return fmt.Errorf("it cannot decode %s: convert the image to PNG", kind)
}

// formats has the bytes with which each kind of file starts.
var formats = []struct {
	starts []string
	decode func(env *library.Env, file []byte) (*value.Value, error)
}{
	{[]string{"\x89PNG"}, standard(png.DecodeConfig, png.Decode)},
	{[]string{"\xff\xd8"}, standard(jpeg.DecodeConfig, jpeg.Decode)},
	{[]string{"BM"}, standard(bmp.DecodeConfig, bmp.Decode)},
	{[]string{"II*\x00", "MM\x00*"}, standard(tiff.DecodeConfig, tiff.Decode)},
	{[]string{"P1", "P2", "P3", "P4", "P5", "P6"}, decodeAnymap},
	{[]string{"RIFF"}, standard(measureWebP, decodeWebP)},
	{[]string{"\x00\x00\x00\x0cjP", "\xff\x4f\xff\x51"}, func(*library.Env, []byte) (*value.Value, error) { return nil, unsupported("JPEG 2000") }},
}

// DecodeImage takes the bytes of a file, and gives its red, green and blue as uint8 [height, width, 3].
// A file that is corrupt or no image gives an empty one, as ONNX asks. A sound one that it cannot
// decode is an error.
func DecodeImage(env *library.Env, args []*value.Value) ([]*value.Value, error) {
	if err := library.Expect(args, library.Tensor(dtype.Uint8, library.AnyRank)); err != nil {
		return nil, err
	}
	file := args[0].Data
	for _, format := range formats {
		for _, start := range format.starts {
			if !bytes.HasPrefix(file, []byte(start)) {
				continue
			}
			if pixels, err := format.decode(env, file); err != errCorrupt {
				return []*value.Value{pixels}, err
			}
		}
	}
	return []*value.Value{value.New(dtype.Uint8, 0, 0, 3)}, nil
}

// reserve accounts for an image of that size, as a codec holds it and as the result does.
func reserve(env *library.Env, width, height int) error {
	switch {
	case width <= 0 || height <= 0:
		return errCorrupt
	case width > maxPixels/height:
		return fault.Errorf(fault.ErrLimit, "the image is %d by %d, which is over the limit of %d pixels", width, height, maxPixels)
	}
	return env.Reserve(width*height, 8+3)
}

// paint asks for the colour of each pixel, in row-major order.
func paint(width, height int, at func(x, y int) [3]uint8) *value.Value {
	out := value.New(dtype.Uint8, height, width, 3)
	for i := range width * height {
		rgb := at(i%width, i/width)
		copy(out.Data[3*i:], rgb[:])
	}
	return out
}

// standard wraps a codec for package image. Transparency is dropped.
func standard(measure func(io.Reader) (image.Config, error), decode func(io.Reader) (image.Image, error)) func(*library.Env, []byte) (*value.Value, error) {
	explain := func(err error) error {
		if _, after, ok := strings.Cut(err.Error(), "unsupported "); ok {
			return unsupported("this " + after)
		}
		return errCorrupt
	}
	return func(env *library.Env, file []byte) (*value.Value, error) {
		size, err := measure(bytes.NewReader(file))
		if err != nil {
			return nil, explain(err)
		}
		if err := reserve(env, size.Width, size.Height); err != nil {
			return nil, err
		}
		decoded, err := decode(bytes.NewReader(file))
		if err != nil {
			return nil, explain(err)
		}
		return paint(size.Width, size.Height, func(x, y int) [3]uint8 {
			pixel := decoded.At(x, y)
			if c, ok := pixel.(color.NRGBA64); ok { // converting it would lose the colour of a clear pixel
				return [3]uint8{uint8(c.R >> 8), uint8(c.G >> 8), uint8(c.B >> 8)}
			}
			c := color.NRGBAModel.Convert(pixel).(color.NRGBA)
			return [3]uint8{c.R, c.G, c.B}
		}), nil
	}
}
