package picture

import (
	"image"
	"io"

	"golang.org/x/image/riff"
	"golang.org/x/image/vp8"
	"golang.org/x/image/vp8l"
)

// These use the two codecs that lie under x/image's package webp. To import that one would register
// its format with package image, and so change what the rest of a user's program accepts.

func measureWebP(r io.Reader) (image.Config, error) {
	lossy, lossless, err := findFrame(r)
	if err != nil {
		return image.Config{}, err
	} else if lossy == nil {
		return vp8l.DecodeConfig(lossless)
	}
	header, err := lossy.DecodeFrameHeader()
	return image.Config{Width: header.Width, Height: header.Height}, err
}

func decodeWebP(r io.Reader) (image.Image, error) {
	lossy, lossless, err := findFrame(r)
	if err != nil {
		return nil, err
	} else if lossy == nil {
		return vp8l.Decode(lossless)
	} else if _, err := lossy.DecodeFrameHeader(); err != nil {
		return nil, err
	}
	planes, err := lossy.DecodeFrame()
	if err != nil {
		return nil, err
	}
	return fromVideo(planes), nil
}

// findFrame skips the chunks of transparency and metadata, and returns one of the two kinds of frame.
func findFrame(r io.Reader) (lossy *vp8.Decoder, lossless io.Reader, err error) {
	form, chunks, err := riff.NewReader(r)
	for err == nil && string(form[:]) == "WEBP" {
		id, size, data, err := chunks.Next()
		switch {
		case err != nil || int32(size) < 0:
			return nil, nil, errCorrupt
		case string(id[:]) == "VP8L":
			return nil, data, nil
		case string(id[:]) == "VP8 ":
			lossy = vp8.NewDecoder()
			lossy.Init(data, int(size))
			return lossy, nil, nil
		}
	}
	return nil, nil, errCorrupt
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
