# Any cluster with NVIDIA's GPU Operator.
detect: false
nodes:
  runtimeClassName: nvidia
  exporters:
    - {namespace: gpu-operator, selector: app=nvidia-dcgm-exporter, port: 9400}
