// Package metrics counts what a server does, for Prometheus. No label holds a client's text, so
// the number of series is bounded by that of the models.
package metrics

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Metrics are those of one server. As a Handler it gives them in Prometheus' text format.
type Metrics struct {
	http.Handler
	registry                  *prometheus.Registry
	requests, loads           *prometheus.CounterVec
	durations, waits, batches *prometheus.HistogramVec
	waiting                   *prometheus.GaugeVec
}

// New returns metrics in a registry of their own, so that a program may have several servers.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory, byModel := promauto.With(registry), []string{"model"}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets []float64) *prometheus.HistogramVec {
		return factory.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, byModel)
	}
	seconds := prometheus.ExponentialBuckets(1e-4, 2, 20) // up to 52 s
	return &Metrics{
		Handler:   promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		registry:  registry,
		requests:  counter("smelt_requests_total", "Inference requests, by the HTTP status of their result.", "model", "protocol", "status"),
		loads:     counter("smelt_model_loads_total", "Attempts to load a model.", "model", "result"),
		durations: histogram("smelt_request_duration_seconds", "Time from an inference request's arrival to its result.", seconds),
		waits:     histogram("smelt_queue_duration_seconds", "Time that a request waited for its run.", seconds),
		batches:   histogram("smelt_batch_size", "Requests in one run.", prometheus.ExponentialBuckets(1, 2, 9)),
		waiting:   factory.NewGaugeVec(prometheus.GaugeOpts{Name: "smelt_queued_requests", Help: "Requests that wait for a run."}, byModel),
	}
}

// Gauge adds a figure that is read at each scrape.
func (m *Metrics) Gauge(name, help string, read func() int64) {
	promauto.With(m.registry).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
}

// GaugeByModel adds a figure for each model that is read at each scrape.
func (m *Metrics) GaugeByModel(name, help string, read func() map[string]int64) {
	description := prometheus.NewDesc(name, help, []string{"model"}, nil)
	m.registry.MustRegister(prometheus.CollectorFunc(func(figures chan<- prometheus.Metric) {
		for model, n := range read() {
			figures <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, float64(n), model)
		}
	}))
}

// Request counts an inference request. model is empty if it named none that is known.
func (m *Metrics) Request(model, protocol string, status int, took time.Duration) {
	m.requests.WithLabelValues(model, protocol, strconv.Itoa(status)).Inc()
	m.durations.WithLabelValues(model).Observe(took.Seconds())
}

// Load counts an attempt to load a model.
func (m *Metrics) Load(model string, err error) {
	result := "loaded"
	if err != nil {
		result = "failed"
	}
	m.loads.WithLabelValues(model, result).Inc()
}

// Queue is a batch.Observer.
type Queue struct {
	waiting        prometheus.Gauge
	waits, batches prometheus.Observer
}

// Queue returns the observer for a model's queues.
func (m *Metrics) Queue(model string) Queue {
	return Queue{m.waiting.WithLabelValues(model), m.waits.WithLabelValues(model), m.batches.WithLabelValues(model)}
}

func (q Queue) Queued(change int)      { q.waiting.Add(float64(change)) }
func (q Queue) Waited(d time.Duration) { q.waits.Observe(d.Seconds()) }
func (q Queue) Batched(requests int)   { q.batches.Observe(float64(requests)) }
