# A network of your own. The layer for the classes is added at the end.
name: layers
task: classify
data: {path: "sample:digits"}
model:
  input_size: 16
  layers:
    - conv: {filters: 16, size: 3, padding: valid}
    - pool: {kind: max, size: 2}
    - conv: {filters: 32, size: 3, stride: 2, padding: same, batch_norm: true}
    - dense: {units: 64}
    - dropout: {rate: 0.2}
train: {epochs: 10}
