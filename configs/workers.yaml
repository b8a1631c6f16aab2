# Two worker processes on this machine. `convpipe compile` turns the same file into a job for a cluster.
name: workers
task: classify
data: {path: "sample:digits"}
model: {name: resnet8}
train: {epochs: 5, batch_size: 64, sync_batch_norm: true}
cluster: {workers: 2}
