package picture

import (
	"errors"
	"image"
	"io"

	"github.com/smelt/smelt/internal/support/value"
)

// decodeWebP uses whichever decoder the program has registered with package image. Importing one
// here would give emitted packages a dependency.
func decodeWebP(file []byte) (*value.Value, error) {
	var missing bool
	pixels, err := standard(func(r io.Reader) (image.Config, error) {
		size, _, err := image.DecodeConfig(r)
		missing = errors.Is(err, image.ErrFormat) && len(file) >= 15 && string(file[8:15]) == "WEBPVP8"
		return size, err
	}, func(r io.Reader) (image.Image, error) {
		decoded, _, err := image.Decode(r)
		switch planes := decoded.(type) {
		case *image.YCbCr:
			return fromVideo(planes), err
		case *image.NYCbCrA:
			return fromVideo(&planes.YCbCr), err
		}
		return decoded, err
	})(file)
	if missing {
		return nil, errors.New(`it cannot decode WebP unless the program imports "golang.org/x/image/webp"`)
	}
	return pixels, err
}

// fromVideo converts a lossy WebP, whose planes have BT.601's narrow range where package image
// expects JPEG's full one. It rounds as the format's reference decoder does.
func fromVideo(m *image.YCbCr) image.Image {
	out := image.NewRGBA(m.Rect)
	width, height := m.Rect.Dx(), m.Rect.Dy()
	// A chroma sample lies amid four pixels, so each pixel has a near and a far one on each axis.
	far := func(i, size int) int { return min(max(i/2+i%2*2-1, 0), (size-1)/2) }
	clip := func(fixed int) uint8 { return uint8(min(max(fixed>>6, 0), 255)) }
	for i := range width * height {
		x, y := i%width, i/width
		chroma := func(plane []uint8) int {
			nearRow, farRow := plane[y/2*m.CStride:], plane[far(y, height)*m.CStride:]
			near, sides := int(nearRow[x/2]), int(nearRow[far(x, width)])+int(farRow[x/2])
			return (9*near + 3*sides + int(farRow[far(x, width)]) + 8) / 16
		}
		luma, blue, red := int(m.Y[y*m.YStride+x])*19077>>8, chroma(m.Cb), chroma(m.Cr)
		copy(out.Pix[4*i:], []uint8{
			clip(luma + red*26149>>8 - 14234),
			clip(luma - blue*6419>>8 - red*13320>>8 + 8708),
			clip(luma + blue*33050>>8 - 17685),
			255,
		})
	}
	return out
}
