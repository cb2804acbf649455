# The policy node's defaults.
policy:
  ros__parameters:
    policy: ""  # an ONNX policy file; empty takes the shipped liquid.onnx
    threads: 1  # for ONNX Runtime
