apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: digits
spec:
  predictor:
    minReplicas: 1
    maxReplicas: 10
    # Knative adds a replica for every 32 requests under way, which is one full batch.
    scaleMetric: concurrency
    scaleTarget: 32
    model:
      modelFormat:
        name: onnx
      runtime: smelt
      protocolVersion: v2
      storageUri: s3://your-bucket/digits # a folder with model.onnx or model.smelt
