-- Has wrk post a file, and print its figures as JSON: wrk -s post.lua URL -- FILE [LENGTH OF ITS JSON]

function init(args)
  wrk.method = "POST"
  wrk.body = io.open(args[1], "rb"):read("*a")
  wrk.headers["Content-Type"] = args[2] and "application/octet-stream" or "application/json"
  wrk.headers["Inference-Header-Content-Length"] = args[2]
end

function done(summary, latency)
  local e = summary.errors
  io.write(string.format('{"requests": %d, "seconds": %f, "p99_ms": %f, "failures": %d}\n', summary.requests,
    summary.duration / 1e6, latency:percentile(99) / 1e3, e.connect + e.read + e.write + e.status + e.timeout))
end
