# Embeddings of identities. Here each digit plays one; set data.path to one folder a person.
name: face
task: face
data: {path: "sample:digits", splits: {validation: 0.25, test: 0.25}}
augment: [scale, translate, rotate]
model: {name: triplet, backbone: resnet8, input_size: 16, options: {embedding_size: 32, mining: semi_hard}}
train: {epochs: 5}
