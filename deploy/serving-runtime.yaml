apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: smelt
spec:
  annotations:
    prometheus.kserve.io/port: "8080"
    prometheus.kserve.io/path: /metrics
  supportedModelFormats:
    # Not selected automatically, since KServe's own Triton runtime claims this format too.
    - name: onnx
      version: "1"
      autoSelect: false
  protocolVersions:
    - v2
    - grpc-v2
  containers:
    - name: kserve-container
      image: registry.example.com/smelt:latest # where you have pushed the image
      args:
        - /mnt/models
        - --name={{.Name}}
        - --listen=0.0.0.0:8080
        - --memory-budget=1000000000 # half of the limit below; the rest is for weights and requests
        - --drain-delay=5s # the image has no sleep for a preStop hook
      readinessProbe:
        httpGet:
          path: /v2/health/ready
          port: 8080
      resources:
        # Go takes its number of threads from the limit on CPUs.
        requests:
          cpu: "2"
          memory: 2Gi
        limits:
          cpu: "2"
          memory: 2Gi
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        capabilities:
          drop:
            - ALL
