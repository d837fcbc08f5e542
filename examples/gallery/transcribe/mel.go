package main

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"
)

// Whisper hears 30 seconds at a time, in frames of 25 ms that start every 10 ms.
const (
	sampleRate    = 16000
	windowSamples = 30 * sampleRate
	frameSamples  = 400
	hop           = 160
	frames        = windowSamples / hop
)

// logMel returns Whisper's features of a window of samples, as [bands, frames].
func logMel(samples []float64, bands int) []float32 {
	filters, fft, features := melFilters(bands), fourier.NewFFT(frameSamples), make([]float32, bands*frames)
	hann, frame, spectrum := make([]float64, frameSamples), make([]float64, frameSamples), make([]complex128, frameSamples/2+1)
	for i := range hann {
		hann[i] = 0.5 - 0.5*math.Cos(2*math.Pi*float64(i)/frameSamples)
	}
	for t := range frames {
		for i := range frame {
			at := t*hop + i - frameSamples/2
			frame[i] = hann[i] * samples[min(max(at, -at), 2*(len(samples)-1)-at)] // reflected at both ends
		}
		fft.Coefficients(spectrum, frame)
		for band, filter := range filters {
			var energy float64
			for bin, c := range spectrum {
				energy += filter[bin] * (real(c)*real(c) + imag(c)*imag(c))
			}
			features[band*frames+t] = float32(math.Log10(max(energy, 1e-10)))
		}
	}
	floor := slices.Max(features) - 8
	for i, x := range features {
		features[i] = (max(x, floor) + 4) / 4
	}
	return features
}

// melFilters returns triangles of equal area, evenly spaced on Slaney's mel scale, which is linear up to
// 1 kHz, or 15 mels, and logarithmic above.
func melFilters(bands int) [][]float64 {
	step := math.Log(6.4) / 27
	top := 15 + math.Log(sampleRate/2/1000)/step
	corner := func(i int) float64 {
		mels := top * float64(i) / float64(bands+1)
		if mels < 15 {
			return 1000 * mels / 15
		}
		return 1000 * math.Exp((mels-15)*step)
	}
	filters := make([][]float64, bands)
	for band := range filters {
		low, peak, high := corner(band), corner(band+1), corner(band+2)
		for bin := range frameSamples/2 + 1 {
			hertz := float64(bin) * sampleRate / frameSamples
			filters[band] = append(filters[band], max(min((hertz-low)/(peak-low), (high-hertz)/(high-peak)), 0)*2/(high-low))
		}
	}
	return filters
}
